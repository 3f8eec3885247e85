"""Arena tables: a row has two models and a verdict, and becomes a trial of each."""

import re
from collections.abc import Iterable

from matchlift.data.errors import listing, quoted
from matchlift.data.readers.reshape import reshaped, row_column
from matchlift.data.study import Columns, DataSpec, Outcome, Study
from matchlift.data.trials.columns import snake_case
from matchlift.data.trials.names import BOOKKEEPING, SCORE, TIE, TIME
from matchlift.proposal.guess import BLANK, Guess, named, sql_name, sql_text, variants

_PLAYER = r"(model|llm|system|agent|player|generator)(_(name|id))?"
_WINNER = r"(\w+_)?(winner|preference|preferred|vote|verdict|choice|chosen|better|result|label)"
_SIDES = (("a", "b"), ("1", "2"), ("0", "1"), ("left", "right"), ("first", "second"))


def make_battles(guess: Guess) -> Guess | None:
    """A fresh guess at the long table, if this is an arena's."""
    players = _players(guess)
    if not players or guess.study.data.wide or guess.present([guess.study.columns.model]):
        return None
    side = "shown_as" if guess.present(["side"]) else "side"
    used, outcome, doubts = _outcome(guess, side, players)
    wide = {side: tuple(players.values())}
    study = Study(
        data=DataSpec(wide=wide),
        columns=Columns(item=(row_column(side),)),
        outcomes={"side": Outcome(sql=side)},
    )
    kept = {key: guess.options[key] for key in ("pattern", "each") if key in guess.options}
    options = kept | {"wide": {side: list(wide[side])}, "outcome": [outcome]}
    doubts.insert(
        0,
        f"Each row is taken for a battle of {' and '.join(wide[side])}, and becomes a trial of "
        "each. A model's mean depends on whom it met; two models are compared on the items that "
        "both have.",
    )
    taken = {side, row_column(side), *used, *named(TIME, guess.kinds)}
    return Guess(reshaped(guess.table, study), guess.study, options, doubts, taken=taken)


def _players(guess: Guess) -> dict[str, str]:
    """The two columns of models, by the word that tells them apart."""
    texts = [name for name, kind in guess.kinds.items() if kind in ("text", "constant")]
    for stem, columns in variants(texts).items():
        if re.fullmatch(_PLAYER, stem) and (sides := _sides(columns)):
            return {tag: columns[tag] for tag in sides}
    return {}


def _sides(tags: Iterable[str]) -> tuple[str, str] | None:
    return next((pair for pair in _SIDES if set(pair) == set(tags)), None)


def _outcome(guess: Guess, side: str, players: dict[str, str]) -> tuple[list[str], str, list[str]]:
    """The columns that hold the result, the outcome, and doubts about it."""
    (first, one), (second, _) = players.items()
    name = "win_share" if guess.present(["won"]) else "won"
    for column in named(_WINNER, guess.kinds):
        if found := _from_winner(guess, column, side, players):
            return [column], f"{name}={found[0]}", found[1]
    numbers = [n for n in guess.kinds if guess.kinds[n] in ("binary", "number")]
    pairs = {
        stem: columns
        for stem, columns in variants(n for n in numbers if not named(BOOKKEEPING, [n])).items()
        if players.keys() <= columns.keys() and re.search(rf"(^|_)({SCORE}|winner)(_|$)", stem)
    }
    for stem, columns in pairs.items():
        used = [columns[first], columns[second]]
        own = f"WHEN {side} = {sql_text(one)} THEN {sql_name(used[0])} ELSE {sql_name(used[1])}"
        ties = named(r"(\w+_)?(tie|draw)", numbers) if re.search(r"win|won", stem) else []
        tie = f"WHEN {sql_name(ties[0])} = 1 THEN 0.5 " if ties else ""
        name = name if "winner" in stem else f"own_{stem}" if guess.present([stem]) else stem
        return [*used, *ties], f"{name}=CASE {tie}{own} END", []
    few = [n for n in guess.kinds if 1 < guess.sizes[n] <= 8 and n not in players.values()]
    doubt = f"No column seems to name the winner. Give an --outcome in SQL that uses {side}"
    return [], BLANK, [doubt + (f" and one of: {listing(few, 6)}." if few else ".")]


def _from_winner(
    guess: Guess, column: str, side: str, players: dict[str, str]
) -> tuple[str, list[str]] | None:
    """SQL for 1, 0 or a half, from a column that names the winner's side or the winner."""
    levels, winner = [level for level in guess.levels(column) if level], sql_name(column)
    ties = [level for level in levels if re.fullmatch(TIE, level, re.IGNORECASE)]
    tied = f"WHEN {winner} IN ({_texts(ties)}) THEN 0.5 " if ties else ""
    said = {
        player: [
            level for level in levels if level not in ties and tag in snake_case(level).split("_")
        ]
        for tag, player in players.items()
    }
    models = {level for player in players.values() for level in guess.levels(player)}
    if len(known := [level for level in levels if level in models]) > len(levels) / 3:
        unread = [level for level in levels if level not in (*known, *ties)]
        lost = f"NOT IN ({_texts(unread)})" if unread else "IS NOT NULL"
        sql = f"CASE WHEN {winner} = model THEN 1 {tied}WHEN {winner} {lost} THEN 0 END"
    elif all(said.values()) and not set.intersection(*map(set, said.values())):
        known = [level for own in said.values() for level in own]
        won = " OR ".join(
            f"{side} = {sql_text(player)} AND {winner} IN ({_texts(own)})"
            for player, own in said.items()
        )
        won = f"{winner} = {side}" if known == list(said) else won
        sql = f"CASE WHEN {won} THEN 1 {tied}WHEN {winner} IN ({_texts(known)}) THEN 0 END"
    else:
        return None
    doubts = ["A tie counts as half a win."] if ties else []
    if unread := [level for level in levels if level not in (*known, *ties)]:
        doubts.append(
            f"Battles whose {quoted(column)} is {listing(unread, 4)} are invalid. If those are "
            "ties, give them 0.5 in the outcome."
        )
    return sql, doubts


def _texts(values: Iterable[str]) -> str:
    return ", ".join(map(sql_text, values))
