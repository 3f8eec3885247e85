"""What a column's name or an answer suggests, for reading and the checks.

Each pattern is for a whole name in `snake_case`. A check only asks whether a column could matter,
so its patterns find a word anywhere.
"""


def _with_word(words: str) -> str:
    return rf"(.*_)?({words})s?([_\d].*)?"


_NUMBER = "_?(id|idx|index|no|nr|num|number)"
REPETITION = (
    r"((random|sampling)_)?(run|rep|repeat|repetition|replicate|replication|seed|epoch|trial|draw"
    rf"|rollout|sample|attempt|iter|iteration|generation)({_NUMBER})?|(gen|generation|completion){_NUMBER}"
)

_TREATMENT = "condition|treatment|variant|arm|intervention|manipulation"
_SAMPLING = "temp|temperature|top_p|top_k"
_COLLECTION = "exam|data_?set|task|benchmark|subset|source|subject|category|suite|split|domain"
_COMPANY = "seat|opponent|partner"
_JUDGE = "judge|grader|rater|annotator"
_STAMP = "id|idx|index|uuid|time|timestamp|tstamp|date|created"
SCORE = (
    r"followed|correct|score|acc|accuracy|exact_match|em|f1|reward|payoff|points|pass|passed"
    r"|success|solved|resolved|outcome|won|win|rating|preference|refused|refusal|jailbroken"
)

# What an experimenter sets:
SETTING = _with_word(
    f"{_TREATMENT}|{_SAMPLING}|shot|fewshot|cot|persona|framing|effort|experiment"
    "|setting|quantization|prompt_(type|style|name|format|version)"
    "|max_(new_|output_|completion_)?token"
)
# What may change between levels without being meant to.
NUISANCE = _with_word(
    f"{_SAMPLING}|{_COLLECTION}|{_COMPANY}|({_JUDGE})_(id|model|name)|batch|run|day|date|week"
    "|month|session|wave|phase|order|provider|endpoint|region|version|snapshot|seed|topic"
    "|difficulty|language|lang|shot|game"
)
# What is surely settled before the model replies, and so is no result. Only whole names.
BEFOREHAND = (
    rf"{_SAMPLING}|((n|num|k)_)?(few_?)?shots?|persona|(reasoning_)?effort|quantization|template"
    r"|max_(new_|output_|completion_)?tokens|prompt_(type|style|name|format|version|variant)"
    r"|batch|day|session|wave|provider|endpoint|region|(model_)?version|snapshot"
    r"|task|data_?set|benchmark|subset|exam|difficulty|(judge|grader)_model"
)
# A column of these holds a setting if its values serve several items, and else the items.
WORDING = r"(system_)?(prompt|message|instructions?)|system|solver|model_args"
# Such as judge_score or task_success.
RESULT = (
    rf".*_({SCORE}|grade|verdict|result|completed|answer|choice|move|reply|response|output|status"
    r"|error|token|text|length)s?"
)
# When or where a row was written.
ORIGIN = rf"(.*_)?({_STAMP}|row|unnamed|file|filename|path)(_.*)?|"

# Among choices: answers that pick no option, and what scripts write for a reply they cannot read.
_AND_MORE = r"(\W.*|_.*)?"
TIE = (
    r"(tie|tied|draw|equal|equally|same|both|neither|abstain|abstention|abstained|unsure|uncertain"
    rf"|undecided|no.?preference|not.?sure){_AND_MORE}|\[*\w ?= ?\w\]*"
)
UNREAD = r"\[?(invalid|error|unpars\w+|(parse|parsing|api).(error|fail\w*))\]?|-1|-9+|999+"
