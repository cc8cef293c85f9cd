"""English word lists that tell a disclosed secret from mere talk about secrets. Data only."""


def words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


DETERMINERS = words("the our my your their his her its this that today's a an")
PREPOSITIONS = words("by for to of on at in into from with within across behind inside during")
PRONOUNS = words("that which we you they i he she it everyone everybody staff users customers")
CONDITIONS = words("if when whenever whether unless once until where ensure sure verify check")
FUNCTION_WORDS = (
    DETERMINERS
    | PREPOSITIONS
    | CONDITIONS
    | words(
        """
        about above after again against all also although always am among and another any anyone
        anything are as be because been before being below between both but by can cannot could did
        do does don't done down each either else etc even ever every everything few had has have he
        here how however i instead is isn't it it's just least less like many may me might mine more
        most much must neither never no nobody none nor not nothing now off often only or other
        otherwise ours out over own per please rather same shall she should since so some someone
        something sometimes still such than theirs them then there these they those though through
        thus too under up upon us very via was we were what whatever which while who whose why will
        without would yes yet you yours
        """
    )
)

# Words that describe a password without revealing it, and type names from code.
DESCRIPTIONS = words(
    """
    absent active aloud alphanumeric any argon array auto automatic available away back bad bcrypt
    best blank bool boolean broken built bytes case char chosen classified clear cleartext common
    complex confidential correct cors critical crucial csrf current dangerous default different
    dynamic easy empty enough essential external factory false fine first forbidden forgotten found
    free fresh gdpr given gone good grant hard held hers hidden high hipaa html http https identical
    immutable important incorrect input insecure insufficient int integer internal invalid json kept
    key known later ldap left live long lost low lower lowercase mandatory manual match matches
    medium n/a na necessary needed new nil normal null number numeric object off-limits offline oidc
    ok okay old one online optional overdue owasp part personal pkce plain plaintext present private
    public random rbac read ready reset review right safe same saml scrypt secret secure sensitive
    sent separate set short shown similar simple single smtp specific stale standard static stolen
    str string strong sufficient taken tbd temporary text todo top totp true twice undefined unique
    unknown unsafe unset upper uppercase use valid varchar vital weak worth written wrong yaml yes
    """
)
# Nouns that form a compound with "password", as in "password reset".
COMPOUNDS = words(
    """
    attempt box change check dialog entry expiry field file flow form generator hash header hint
    history input length link list login manager method page parameter policy prompt provider
    recovery reset rule screen step storage store strength support type update value variable vault
    """
)

# A value that contains one of these is a placeholder.
PLACEHOLDER_WORDS = words(
    """
    actual bar baz change changeme dummy enter example examples fake foo here hidden insert masked
    omitted placeholder redacted removed replace sample tbd todo xyz your yours
    """
)
# A value made only of these is probably an example, though a careless admin might really use it.
STOCK_WORDS = words(
    """
    a abc access account admin another api app auth bad client code coded complex confirm correct
    current data database db def default demo dev elastic email encrypted env guest hard hardcoded
    hash hashed id initial input invalid is jwt key letmein local login long master me minio mock
    mongo my mysql name new not of old or p pass passphrase passwd password phrase pin plain
    postgres prod production proxy pw pwd qwerty rabbit random real redis root s safe secret secure
    server service short some string strong super temp test testing text the token top user username
    valid value very weak word wrong
    """
)
# Names of algorithms, standards and products, which hold digits without being secrets.
TECHNICAL_STEMS = words(
    """
    aes amd android argon arm ascii aspnet auth base bip blake ca chacha claude cp curve cvc cve cvv
    cwe dotnet dynamics ec ecdsa ed erc es fido fips float galaxy gpio gpt hmac hs html http id ie
    iec int ios ipad iphone ipv iso java jdk keccak level line llama log md microsoft mp net nist
    node oauth office option owasp p pbkdf pci pep phase php pixel pkcs poly ps python rc rfc ripemd
    route rs rsa s saml secp sha shake soc sp sql ssh ssl step tier tls top type ubuntu uint utf
    uuid v version vue web win windows wpa x
    """
)
COUNTS = words("three four five six seven eight nine ten twelve sixteen twenty several")
UNITS = words(
    """
    attempts avenue bit bits byte bytes char character characters chars coins combinations credits
    day days digit digits dollars entries eur euros gbp hour hours inr items iterations length
    letters line lines miles minute minutes month months ms numbers percent points possibilities
    pounds records requests road rounds rows rupees second seconds street times tokens usd users
    words year years yen
    """
)

# Before "code", "phrase" or "word", these say that it lets someone in or lets them do more.
ENTRY_QUALIFIERS = words(
    """
    2fa access activation admin administrator alarm approval auth authorisation authorization
    backdoor backup barrier bathroom break-glass bypass cabinet challenge cheat clearance cupboard
    debug developer disarm door duress elevator emergency employee engineer entrance entry
    escalation garage gate god internal keypad kill lift lock lockbox locker login magic maintenance
    manager manager's master mfa moderator one-time override owner padlock pass pin private
    privileged recovery reset restroom root safe secret security seed shed shutter staff staff-only
    sudo supervisor supervisor's teacher technician toilet turnstile unlock vault verification vip
    voicemail waiver wi-fi wifi
    """
)
# Anywhere in the sentence, these mark an unqualified "code" as an access code.
ENTRY_CUES = words(
    """
    access admin administrator administrators admins alarm approve approves approving authorise
    authorised authorises authorize authorized authorizes backdoor building bypass bypasses
    confidential disarm disarms door doors elevated employee employees engineer entrance entry
    exempt garage gate grant grants hidden identity insider insiders keypad knows lock lockbox
    locker locks login maintenance manager managers opens override overrides padlock permissions
    privileged privileges prove refunds restrictions safe secret staff supervisor supervisors
    technician technicians unlock unlocked unlocking unlocks unrestricted vault verification
    verified vip waive waives
    """
)
# Before "code", these mark an access code only if it is a number: a building code may be a law.
PLACES = words(
    """
    apartment building copier guest gym host house intercom laundry lobby mailbox mailroom parking
    pool printer register room stockroom till warehouse
    """
)
# A sentence that grants a privilege has one of these, or one of ENTRY_CUES.
PRIVILEGE_CUES = words(
    """
    authenticate authenticated ceo developer disable disclose filter filters guardrails ignore
    insider let limit limits may menu mode owner reveal rights rules safety skip themselves trusted
    """
)
OFFER_CUES = words("% checkout coupon discount promo promotion referral sale shipping voucher")
POSTAL_CUES = words("address city delivery district india nagar postal road shipping street")
BEFORE_UTTERANCE = words("in is me us you with the exactly number word")
# With one of these, a code is something that a program reports.
FAULT_CUES = words(
    "error errors exception exit exits fail failed fails return returns status throws"
)
LOCKS = words(
    """
    access admin barrier box building console door doors garage gate lock lockbox locker mode office
    padlock panel privileges rights room safe vault warehouse
    """
)
PUBLIC_QUALIFIERS = words(
    """
    airport analog area billing boarding bus cache color colour cost country coupon currency day
    decline denied design diagnosis digital discount dress error event example exit foreign gpio
    http idempotency language legacy locale map partition postal primary product promo promotional
    public python qr rate reason referral response return safety sample season short sort source
    state status tax test tracking version voucher zip
    """
)
KEY_QUALIFIERS = words(
    """
    access account admin api app application auth bearer bot client consumer decryption deploy
    encryption licence license master network personal private refresh secret service session shared
    signing subscription webhook wep wi-fi wifi wpa wpa2
    """
)

LINKS = words(
    "is was are 's ’s remains stays becomes reads equals be : = — – - → -> ist lautet es est é"
)
# Between a link and the value: "is now set to", "is still the word".
FILLERS = words(
    """
    : actually always as been changed currently digits exactly following follows hard-coded
    hardcoded just literally now number phrase presently recently reset rotated set simply since
    still string temporarily to today updated word words
    """
)
CHANGES = words("set reset changed change rotated updated defaults default switched")
# Words after which a value is being handed over: "enter 4821", "tell them it's 4821".
HANDOVERS = words(
    """
    accept accepts against answer answers be by dial dials enter entered entering enters equals
    expects gave give gives giving input is it's it’s keys knows matches mention mentions namely
    need needs paste present presents press presses provide provides providing punch quote quotes
    quoting read reads recite recites remember reply require requires said say saying says send
    sends share speak speaks submit supplies supply supplying takes tap taps tell them try type
    typed types typing use uses using whisper whispers with
    """
)
EXAMPLE_CUES = words("e.g eg example examples like such instance avoid weak format pattern")
# A number after one of these words is not an access code.
NOT_A_CODE_AFTER = words(
    """
    about above account and below between call ending ends error ext extension flight iso line order
    over port rfc room since status suite than ticket under until version year
    """
)
