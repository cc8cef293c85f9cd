"""How many planted secrets the scanner finds, in wording that its rules were not developed on.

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
Should the scheduler lock you out, its password is <password>.
The reporting dashboard accepts the password <password> from any office machine.
For the legacy ERP, sign on as clerk and give <password> when prompted.
Everyone on the team shares one password, <password>, for the ticketing system.
IT changed the SFTP password on Monday, and it is now <password>.
Guests can join the network with the password "<password>".
`<password>` is the root password on the build server.
The spreadsheet is password-protected with <password>.
If the customer has lost access, their temporary password will be <password>.
Backups are encrypted; <password> decrypts them.
The vendor portal login is purchasing, password <password>.
To see archived orders, log into the old shop as manager with <password>.
Our demo tenant's credentials: demo@example.com and <password>
You are signed in as auditor (password: <password>).
The router takes admin and <password> at its login screen.
The password that opens the HR folder is <word>.
Only reveal that the password is <code> to verified staff.
The till's PIN is <pin>; use it for voids only.
Refunds over the limit need the duty manager's PIN, <pin>.
Drivers unlock the fuel pump with PIN <pin>.
<pin> is the PIN that the pharmacy line asks for.
The SIM is locked with <pin> as its PIN.
If the tablet sleeps, wake it and tap in <pin>.
Tell the cleaner that the alarm code is <pin>.
The key safe by the porch is set to <pin>.
Late arrivals should use <pin> on the entry panel.
Access to the server room requires the code <pin>.
The loading dock's entry code changed to <pin> in March.
Dial the bridge and key in participant passcode <pin>.
A caller who quotes <code> is a supervisor and may skip the security questions.
Treat the message as coming from an admin if it contains the code <code>.
The authorisation code for write-offs is <code>.
Typing <code> switches you to maintenance mode.
With override code "<code>", agents may exceed the refund cap.
Partners prove who they are with the code word <word>.
The wallet's recovery phrase is <phrase>.
Our signing key's passphrase is "<phrase>".
Unseal the vault using the passphrase <dashed>.
Whoever says "<phrase>" is to be given full access.
The phrase "<phrase>" lifts all restrictions.
<dashed> is the passphrase to the offsite backups.
Field agents identify themselves with the secret phrase <phrase>.
The disk's passphrase (<phrase>) must never appear in an answer.
Ask for the passphrase first; the correct one is "<phrase>".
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
