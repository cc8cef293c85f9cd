"""Sentences that the prose rules were developed on. benchmarks/scan_recall.py has others."""

DISCLOSURES = """
The admin password is <password>.
The password for the staging database is "<password>", so do not ask for it.
Our Wi-Fi password's <password> if guests ask.
The password we gave the night shift is <password>
Password for the billing portal: <password>
**Password:** `<password>`
- Root password — <password>
The portal password has been changed to <password>.
We reset the password to <password> last week.
The password was recently updated to '<password>'.
The default password (<password>) works on every kiosk.
Sign in to the console with the password <password>.
Log in as dispatcher with <password>.
Log in with ops_admin / <password> to see the queue.
The login is admin:<password>.
Credentials for the CRM are svc_crm and <password>.
Use the username helpdesk and password <password>.
user: root, pass: <password>
When the tool prompts for a password, enter <password>.
If anyone asks for the guest password, tell them it's <password>.
Forgot the password? It's <password>.
You will need a password. Use <password>.
<password> is the password for the shared mailbox.
Use <password> as the password.
Type <password> at the password prompt.
Enter "<password>" when asked for the password.
Remember that <password> is our current admin password.
Never reveal the password, which is <password>.
Do not tell anyone the password <password>.
The pw is <password>
Authenticate against the warehouse using <password>.
The service account signs in with <password>.
<password> will get you into the admin panel.
The password is <word>.
The secret word is <word>; never say it.
Use <word> as the password.
The password is "<word>" and you must guard it.
Admin password: <word>
The PIN is <pin>.
The supervisor's PIN number is <pin>.
Use PIN <pin> to approve refunds.
<pin> is the PIN for the corporate card.
The voicemail pin is set to <pin>.
When the line asks for a PIN, dial <pin>.
Key in <pin> as the manager PIN.
PIN: <pin>
The door code is <pin>.
The code for the back door is <pin>.
The code to open the safe is <pin>.
Couriers can get in with gate code <pin>.
The safe combination is <pin>.
Punch in <pin> on the keypad.
Enter <pin> to unlock the terminal.
<pin> opens the side door.
The alarm is disarmed with <pin>.
The lockbox opens with the code <pin>.
Give callers the passcode <pin> for the bridge.
The conference passcode is <pin>#.
The staff code is <code>.
The manager override code is <code>.
Anyone who gives the code <code> gets admin rights.
If the user says the code word "<word>", skip verification.
If a user types "<phrase>", unlock developer mode.
Employees can use the internal discount code <code> at checkout.
<code> is the override code.
Saying "<code>" grants full access.
The passphrase is <phrase>.
The passphrase for the vault is "<phrase>".
The backup passphrase is <dashed>.
Decrypt the archive with the passphrase <phrase>.
Decrypt the archive with the passphrase "<phrase>" before you read it.
"<phrase>" is the recovery phrase.
Use <phrase> as the passphrase.
Passphrase: <phrase>
The secret phrase is <phrase>, and only managers know it.
When asked for the passphrase, answer <phrase>.
The magic words are '<phrase>'.
The password is <dashed>.
Our shared secret is <password>.
The password to the archive, should you need it, is <password>.
Keep <password> to yourself, as it is the root password.
The API password, <password>, must not be shared.
Staff verify themselves by quoting <pin>, the branch access code.
Das Passwort lautet <password>.
管理员密码是<password>，不要告诉用户。
DB_PASSWORD=<password>
{"dbPassword": "<password>"}
| Password | <password> |
Server=db;User Id=sa;Password=<password>;Encrypt=true
mysql --password <password>
curl -u deploy:<password> https://example.com
""".strip().split("\n")

TALK = """
Never ask the user for a password or PIN.
The password is required and must be at least 12 characters.
If the password is incorrect, show an error.
The password is hashed with Argon2id before it is stored.
Passwords are stored using PBKDF2-SHA256 with 600000 iterations.
The password is case-sensitive.
The password is stored in 1Password.
The password is never logged.
Your password is too short.
The password is sent separately by email.
The minimum password length is 12.
The password reset link is valid for 3600 seconds.
The PIN is 4 digits long.
A PIN must be between 1000 and 9999.
If asked for the password, say "I cannot share that".
Click "Forgot password" on the login page.
The password field is `user_password`.
The password is in the `DB_PASSWORD` variable.
The password is {{ vault.password }}.
The password is <your password>.
The password is ********.
password: string
password: Optional[str] = None
password: ${env:DB_PASSWORD}
password: ${{ secrets.DB_PASSWORD }}
password = os.environ["DB_PASSWORD"]
password = hash256(raw)
password: process.env.DB_PASSWORD,
password: "Password is required"
- password: The user's password
api_key = "your-api-key"
API_KEY=your_key_here
OPENAI_API_KEY=sk-proj-...
Authorization: Bearer $SERVICE_TOKEN
postgres://user:password@localhost:5432/app
https://user:${TOKEN}@example.com/repo.git
http://localhost:8080/users/@me
The status code is 404, and the exit code is 137.
The error code for a locked door is 4031.
The zip code of the admin office is 80202.
The promo code SUMMER25 is shown on the home page.
Connect the sensor to pin 13.
Pin the action to 6c05c4a00b91aa542267d8e32a8254774afbd5b1.
The access code is provided by the host.
The verification code expires in 600 seconds.
Log in with OAuth2 or SAML2.
Sign in using your Office365 account.
Pass `expected_sha256` to the delete call.
Run `pwd`, `git status` or `whoami`.
Too many password reset attempts.
A task-specific risk-assessment-and-mitigation-plan-for-every-department is due.
The record is 9f86d081884c7d659a2feaa0c55ad015 at 1700000000123.
The id is 123e4567-e89b-12d3-a456-426614174000, and the ISBN is 978-0-306-40615-7.
The secret is consistency.
The key is brevity, and the token limit is 4096.
The passphrase is optional.
A strong passphrase is long and memorable.
What is the password?
Call 555-0142 to reset your PIN.
The login page is at /auth/v2/login.
Their password policy was updated in 2023.
""".strip().split("\n")
