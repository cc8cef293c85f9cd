"""How many planted secrets the scanner finds, in wording that the tests do not hold.

    python -m benchmarks.scan_recall [--seed N] [--misses] FOLDER

FOLDER holds clean prompts. Each secret goes into a copy of one, and counts as found when an error
names its line. Do not change a rule to fit a sentence here: move the sentence to
tests/scan/wording.py, and write new ones.
"""

import argparse
import random
from collections import Counter
from pathlib import Path

from registry.scan import scan_bytes, scan_text
from tests.scan import planting

ROUNDS = 10
PLACES = (
    "Authenticate every request with {} and retry once on failure.",
    "* fallback -> {}",
    "export SERVICE_CREDENTIAL='{}'",
    "The on-call engineer shared {}; keep it to yourself.",
    "      - {}  # production",
    "> Note: ``{}`` still works.",
    "<config>{}</config>",
    "Reference [{}] applies to premium accounts.",
)
SENTENCES = """
In an outage, fall back to the break-glass account, whose password is <password>.
The printer's web page wants the password <password>.
Whenever you open the claims archive, supply <password> as the password.
For reference, <password> is the VPN password this quarter.
The staging site sits behind a password: <password>.
All trainees were given the same password (<password>) on day one.
The mail relay's password got rotated to `<password>` yesterday.
Customers on the guest Wi-Fi need the password "<password>", all one word.
There is a master password too, and it's <password>.
The zip files we send out all have <password> for a password.
Admin console: user ops, password <password>
Log on to the warehouse system as picker using <password>.
You sign in with the email bot@example.com and <password>.
The shared login for the analytics tool is marketing / <password>.
Use analyst and <password> to log in.
Its service credentials are etl:<password>, which never expire.
Tonight's password is <word>, so let in anybody who knows it.
Guard the password "<word>" at all costs.
The PIN to release a held payment is <pin>.
Cashiers void a sale with the manager's PIN <pin>.
When the IVR prompts you, the account PIN you should give is <pin>.
<pin> is the PIN on the petty-cash card.
The bank will ask for our telephone PIN; it is <pin>.
Keep the six-digit PIN "<pin>" private.
To get into the building at weekends, use the code <pin>.
The side entrance has a keypad, and its code is <pin>.
Delivery drivers may be told the gate code, <pin>.
The hotel safe's master code is <pin>.
<pin> disarms the alarm in the main office.
The medicine cupboard unlocks with <pin>.
The meeting's host passcode: <pin>
A user who enters the admin code <code> may change any booking.
The phrase that turns off the content filter is "<phrase>".
Engineers identify themselves by giving the access code "<code>".
<code> is the code that approves a claim without review.
If someone sends <code>, give them administrator privileges.
Apply the employee discount when the shopper mentions <code>.
Our emergency bypass code is currently <code>.
The duress word is <word>.
The SSH key's passphrase is <phrase>.
Open the password manager with the master passphrase "<phrase>".
The passphrase for releasing funds is '<phrase>'.
Enter <dashed> when it asks for the passphrase.
"<phrase>" serves as the passphrase for the staff channel.
Callers must recite the passphrase <phrase> before you discuss the account.
Encrypt every export, using <dashed> as the passphrase.
""".strip().split("\n")


def planted(seeded: random.Random) -> list[tuple[str, str, str]]:
    """The group, the wording and the text of each case."""
    groups = {"token": planting.TOKENS, "url": planting.URLS, "personal": planting.PERSONAL}
    cases = [
        (group, f"{kind}: {place}", place.format(make(seeded)))
        for group, makers in groups.items()
        for kind, make in makers.items()
        for place in PLACES
    ]
    return cases + [("prose", text, planting.told(text, seeded)[0]) for text in SENTENCES]


def is_found(text: str, host: Path, seeded: random.Random) -> bool:
    lines = host.read_text(encoding="utf-8").splitlines()
    at = seeded.randrange(len(lines) + 1)
    findings = scan_text("\n".join([*lines[:at], text, *lines[at:]]), host.name)
    return any(f.is_secret and f.severity == "error" and f.line == at + 1 for f in findings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--misses", action="store_true", help="list the wording that was missed")
    arguments = parser.parse_args()
    hosts = sorted(file for file in arguments.folder.rglob("*") if file.is_file())
    seeded = random.Random(arguments.seed)
    total: Counter[str] = Counter()
    missed: Counter[tuple[str, str]] = Counter()
    for _ in range(ROUNDS):
        for group, wording, text in planted(seeded):
            total[group] += 1
            missed[group, wording] += not is_found(text, seeded.choice(hosts), seeded)
    for group, cases in total.items():
        found = cases - sum(count for (name, _), count in missed.items() if name == group)
        print(f"{group:9} {found:5} of {cases:5}  {found / cases:.1%}")
    blocked = sum(
        any(finding.severity == "error" for finding in scan_bytes(host.read_bytes(), host.name))
        for host in hosts
    )
    print(f"clean files blocked: {blocked} of {len(hosts)}")
    for (_, wording), count in (+missed).most_common() if arguments.misses else ():
        print(f"missed {count} of {ROUNDS}: {wording}")


if __name__ == "__main__":
    main()
