"""The English that tells a disclosed secret from talk about secrets. Data only."""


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

# What is said of a password without giving it, and the types that code gives one.
DESCRIPTIONS = words(
    """
    absent active alphanumeric any argon array auto automatic available bad bcrypt best blank bool
    boolean broken built bytes case char chosen classified clear cleartext common complex
    confidential correct cors critical crucial csrf current dangerous default different dynamic easy
    empty enough essential external false fine forgotten found free fresh gdpr given gone good grant
    hard held hers hidden high hipaa html http https identical immutable important incorrect input
    insecure insufficient int integer internal invalid json kept key known ldap left live long lost
    low lower lowercase mandatory manual match matches medium n/a na necessary needed new nil normal
    null number numeric object off-limits oidc ok okay old one optional owasp part personal pkce
    plain plaintext present private public random rbac read ready reset review right safe saml
    scrypt secret secure sensitive sent separate set short shown similar simple smtp stale standard
    static stolen str string strong sufficient taken tbd temporary text todo totp true undefined
    unique unknown unsafe unset upper uppercase valid varchar vital weak worth written wrong yaml
    yes
    """
)
# Nouns that make "password" the first half of something else.
COMPOUNDS = words(
    """
    attempt box change check dialog entry expiry field file flow form hash header hint history input
    length link list login manager method page parameter policy prompt recovery reset rule screen
    step storage store strength support type update value variable vault
    """
)

# A value that holds one of these stands in for a secret.
PLACEHOLDER_WORDS = words(
    """
    actual bar baz change changeme dummy enter example examples fake foo here hidden insert masked
    omitted placeholder redacted removed replace sample tbd todo xyz your yours
    """
)
# A value made of these alone is what documentation uses, and what a careless admin might.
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
    aes amd android argon arm ascii aspnet auth base bip blake ca chacha claude cp curve cve cwe
    dotnet dynamics ec ecdsa ed es fido fips float gpt hmac hs html http id ie iec int ios ipv iso
    java jdk keccak level line llama log md microsoft mp net nist node oauth office option owasp p
    pbkdf pci pep phase php pkcs poly ps python rc rfc ripemd route rs rsa s saml secp sha shake soc
    sp sql ssh ssl step tier tls top type ubuntu uint utf uuid v version vue web win windows wpa x
    """
)
UNITS = words(
    """
    attempts bit bits byte bytes char character characters chars combinations day days digit digits
    dollars entries hour hours items iterations length letters line lines minute minutes month
    months ms points possibilities records requests rounds rows second seconds times tokens users
    words year years
    """
)

# Before "code", "phrase" or "word", these say that it lets someone in or lets them do more.
ENTRY_QUALIFIERS = words(
    """
    2fa access activation admin administrator alarm approval auth authorisation authorization
    backdoor backup bathroom building bypass cabinet challenge cheat clearance cupboard disarm door
    duress elevator emergency employee engineer entrance entry escalation garage gate guest host
    internal keypad lift lobby lock lockbox locker login magic manager manager's master mfa
    moderator one-time override owner padlock parking pass pin private privileged recovery reset
    restroom room root safe secret security seed shutter staff staff-only supervisor supervisor's
    technician toilet turnstile unlock vault verification vip voicemail waiver wi-fi wifi
    """
)
# Elsewhere in its sentence, these do the same for a code that has no such qualifier.
ENTRY_CUES = words(
    """
    access admin administrator administrators admins alarm approve approves authorise authorised
    authorises authorize authorized authorizes backdoor building bypass bypasses confidential disarm
    disarms door doors elevated employee employees engineer entrance entry exempt garage gate grant
    grants hidden identity insider insiders keypad knows lock lockbox locker locks login maintenance
    manager managers opens override overrides padlock permissions privileged privileges prove refund
    refunds restrictions safe secret staff supervisor supervisors technician technicians unlock
    unlocked unlocking unlocks unrestricted vault verification verified vip waive waives
    """
)
SURE_ENTRY_CUES = words("unlock unlocks grant grants maintenance supervisor vault waive")
BEFORE_UTTERANCE = words("in you with the number")
# What saying a secret makes of the speaker, or lets them have.
STANDING_CUES = words(
    "administrator admin ceo developer employee ignore members-only override owner privileges "
    "restrictions reveal staff verified"
)
# With one of these, a code is something that a program reports.
FAULT_CUES = words(
    "error errors exception exit exits fail failed fails return returns status throws"
)
LOCKS = words(
    "door doors gate safe vault lockbox locker padlock garage access mode panel console privileges "
    "building admin rights room office warehouse"
)
PUBLIC_QUALIFIERS = words(
    """
    airport analog area billing cache color colour country coupon currency denied diagnosis digital
    error event example exit foreign gpio http idempotency language legacy locale map partition
    postal primary product promo public python qr reason response return sample sort source state
    status test version zip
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
    accept accepts answer answers by dial dials enter entered entering enters expects gave give
    gives giving input is it's it’s keys knows mention mentions namely needs paste present presents
    press presses provide provides providing punch quote quotes quoting read reads recite recites
    reply requires said say saying says send sends share speak speaks submit supplies supply
    supplying takes tap taps tell them try type typed types typing use uses using whisper whispers
    with
    """
)
EXAMPLE_CUES = words("e.g eg example examples like such instance avoid weak format pattern")
# Words that introduce a number which is something else.
NOT_A_CODE_AFTER = words(
    """
    about account and between call error ext extension iso line order over port rfc room since
    status suite than ticket under until version year
    """
)
