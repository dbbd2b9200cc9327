"""English words that say nothing about a topic.

The list holds function words, and the adverbs and verbs that frame a sentence in any field. It
has no nouns of substance: "system", "interest", "fire" and "computer" all stay.
"""

_DETERMINERS = """a an the this that these those each every either neither some any no none all both
few fewer many much more most less least several such other others another same own enough"""

_PRONOUNS = """i me my mine myself we us our ours ourselves you your yours yourself yourselves he
him his himself she her hers herself it its itself they them their theirs themselves one ones who
whom whose which what whoever whatever whichever anybody anyone anything everybody everyone
everything nobody nothing somebody someone something"""

_PREPOSITIONS = """about above according across after against along alongside amid among amongst
around as at before behind below beneath beside besides between beyond by despite down due during
except for from in including inside into like near of off on onto out outside over per regarding
since through throughout till to toward towards under unlike until up upon versus via with within
without"""

_CONJUNCTIONS = """and or nor but so yet if unless because although though while whilst whereas
whether than then when whenever where wherever whereby wherein why how hence thus therefore thereby
therein thereof however moreover furthermore nevertheless nonetheless otherwise meanwhile"""

_AUXILIARIES = """am is are was were be been being have has had having do does did doing done can
cannot could may might must shall should will would ought"""

_CONTRACTIONS = """i'm i've i'd i'll we're we've we'd we'll you're you've you'd you'll he'd he'll
she'd she'll it'd it'll they're they've they'd they'll that'll isn't aren't wasn't weren't ain't
haven't hasn't hadn't don't doesn't didn't can't couldn't mustn't shouldn't won't wouldn't"""

_ADVERBS = """not yes also again already always almost anyway anywhere away else elsewhere
especially even ever everywhere finally further here herein indeed instead just mainly maybe merely
mostly namely nearly never now nowhere often once only perhaps probably quite rather really actually
respectively simply somehow sometimes somewhat somewhere soon still there together too usually very
well"""

_LIGHT_VERBS = """become becomes became get gets got getting give gives gave given go goes going
went gone let make makes made making say says said seem seems seemed show shows showed shown take
takes took taken use uses used using"""

_ABBREVIATIONS = "al cf e.g eg et etc i.e ie viz vs"

ENGLISH_STOP_WORDS = frozenset(
    word
    for group in (
        _DETERMINERS,
        _PRONOUNS,
        _PREPOSITIONS,
        _CONJUNCTIONS,
        _AUXILIARIES,
        _CONTRACTIONS,
        _ADVERBS,
        _LIGHT_VERBS,
        _ABBREVIATIONS,
    )
    for word in group.split()
)
