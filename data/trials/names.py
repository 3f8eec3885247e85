"""Words that reading, the checks and a first run's guess share. Columns' are in `snake_case`."""

_NUMBER = "_?(id|idx|index|no|nr|num|number)"
REPETITION = (
    r"((random|sampling)_)?(run|rep|repeat|repetition|replicate|replication|seed|epoch|trial|draw"
    rf"|rollout)({_NUMBER})?|(gen|generation|completion){_NUMBER}"
)
# These count repetitions in some tables, and items or turns in others.
MAYBE_REPETITION = rf"(sample|attempt|iter|iteration|generation)({_NUMBER}|_n)?"

# Among choices: answers that pick no option, and what scripts write for a reply they cannot read.
_AND_MORE = r"(\W.*|_.*)?"
TIE = (
    r"(tie|tied|draw|equal|equally|same|both|neither|abstain|abstention|abstained|unsure|uncertain"
    rf"|undecided|no.?preference|not.?sure){_AND_MORE}|\[*\w ?= ?\w\]*"
)
UNREAD = r"\[?(invalid|error|unpars\w+|(parse|parsing|api).(error|fail\w*))\]?|-1|-9+|999+"
