"""The phrases that the fact checker knows, as regular expressions over outlines.

In an outline (see `check_outline`) P is a player, T a team of this game, X another team and
# a number. The lists are model-labelled, and were written against validation summaries.
"""

from d2t.check_mentions import OTHER_GAMES
from d2t.table_games import WEEKDAYS

# ---- What a number measures

OUT_OF = r"(#) (?:- (?:of|for) -|- (?:of|for)|(?:out )?of(?: (?:his|their|its))?|for|-|/) (#)"
FROM = r"(?: (?:shooting|shots|attempts|tries|clip|mark|of|their|its|on|from|at|the))*?"
THREES = (
    r"(?:3 ?pt|3p|(?:three|3)(?: -)? (?:point|pointers?|pt)|threes?|3s|triples?|treys?|deep"
    r"|downtown|distance|long(?: -)? (?:range|distance)|(?:beyond|behind) the arc)\b"
)
FREE = r"(?:ft|free(?: -)? throws?|(?:foul )?line|foul shots|(?:charity )?stripe)\b"
FIELD = r"(?:fg|field|floor|shooting|shots?|attempts)\b"
PERCENT = r"(#) (?:percent|%)"
HIGH = r"(?:- )?(?:(?:game|team|season|career|bench) (?:- )?(?:high|best|leading|low) |total )?"
COUNTS = {
    r"points?|pts": "PTS",
    r"offensive (?:rebounds?|boards?)": "OREB",
    r"defensive (?:rebounds?|boards?)": "DREB",
    r"rebounds?|boards?|rebs?": "REB",
    r"assists?|dimes?|helpers?|asts?": "AST",
    r"steals?|swipes?|stls?": "STL",
    r"blocks?|blocked shots?|swats?|rejections?|blks?": "BLK",
    r"turnovers?|giveaways?": "TO",
    r"(?:personal )?fouls?(?! shots)": "PF",
    r"minutes?|mins?": "MIN",
    r"(?:made )?(?:(?:three|3)(?: -)? pointers?|threes|triples|treys)": "FG3M",
}
JUST_ONE = (
    r"an? (?:steal|block|blocked shot|assist|rebound|turnover) "
    r"(?:\W|(?:and|in|as|over|across|to|off|on) |$)"
)
RECORD = ("WINS", "LOSSES")
# Each group takes the column at its place in the tuple. For a number, the first to fit wins.
STATISTICS: list[tuple[str, tuple[str, ...]]] = [
    (r"(?<=T \( )(#) - (#) [),]", RECORD),
    (r"(?:improv|mov|f[ae]ll|drop|slip)\w* to (#) - (#)(?= [,.]| on the (?:season|year))", RECORD),
    (rf"{OUT_OF}{FROM} {THREES}", ("FG3M", "FG3A")),
    (rf"{OUT_OF}{FROM} {FREE}", ("FTM", "FTA")),
    (rf"{OUT_OF}{FROM} {FIELD}", ("FGM", "FGA")),
    (rf"{PERCENT}{FROM} {THREES}", ("FG3_PCT",)),
    (rf"{PERCENT}{FROM} {FREE}", ("FT_PCT",)),
    (rf"{PERCENT}{FROM} {FIELD}", ("FG_PCT",)),
    (rf"^(?:(?!three|free|arc|line).)* shot (?:\w+ )?{PERCENT}(?! from| on| in| of)", ("FG_PCT",)),
    *((rf"(#) {HIGH}(?:{noun})\b", (column,)) for noun, column in COUNTS.items()),
    (r"(?:scored|scoring|added|chipped in|poured in) (#)(?= [,.]| and| on| off the)", ("PTS",)),
]
# Words that make a number a part, a margin or a bound of the statistic, and not its value.
PART_BEFORE = (
    r"(?:\b(?:by|within|least|than|under|below|above|about|nearly|almost|first|final|last|opening"
    r"|closing|straight|another|additional|all|as many as|(?:lead|deficit|margin)s? (?:of|to)"
    r"|(?:was|were|went|,) (?:up|down)|(?:plus|minus|most) -"
    r"|(?:scor\w+|shot|shooting|on|slightly|just) over)"
    r"|\b(?:supposed|would|could(?! not)|failed|needed|missed|rest of)\b[^,]*|\bcombin\w+.*) $"
)
PART_AFTER = (
    r" (?:(?:(?!to|in|and|,)\S+ ){0,2}(?:lead|deficit|margin|advantage|cushion|run)"
    r"|win|victory|loss"
    r"|defeat|edge|swing|blowout|favou?rite|underdog|play|line|range|hole|differen\w+|mark"
    r"|or (?:more|less|fewer|better)|shy|short|away|more|fewer|less|left|remaining|stretch|span"
    r"|to go(?! along| with)|to play|into|later|combined|between them|in the paint|in transition"
    r"|off (?:of )?(?:\S+ )?turnovers|(?:from|of) (?:the|their|its) (?:bench|starters|reserves))\b"
)
# The quarter or half that a clause is about. "" is a stretch of play that has no column.
PERIOD = r"(?:- )?(?:quarter|period|frame|# minutes)\b"
PERIODS = {
    r"quarters|periods|overtime period|extra (?:period|session)|down the stretch|regulation": "",
    r"first (?:- )?half|half ?(?:- )?time|the half|the break|intermission": "PTS_HALF1",
    r"second (?:- )?half": "PTS_HALF2",
    rf"(?:first|opening|1st) {PERIOD}": "PTS_QTR1",
    rf"(?:second|2nd) {PERIOD}|in the second(?= [,.])": "PTS_QTR2",
    rf"(?:third|3rd) {PERIOD}|in the third(?! and)": "PTS_QTR3",
    rf"(?:fourth|4th|final) {PERIOD}|in the fourth": "PTS_QTR4",
}
# What a pair such as "42 - 40" compares, if not points. "" is something that has no column.
CONTESTS = {
    r"offensive|defensive|paint|fast ?(?:- )?break|bench|reserves|starters|chance|\brun\b|spurt"
    r"|free (?:- )?throw|\bline\b|series|record|points off|three|steal|block|ratio|stretch": "",
    r"rebound|boards|glass": "REB",
    r"assist": "AST",
    r"turnover": "TO",
}
RUNNING_SCORE = r"\b(?:lead|led|leading|trail\w*|up|down|ahead|tied|deficit|advantage)\b"

# ---- Who won

BEAT = (
    r"defeat(?:ed|s)?|beats?|downed|topped|edged(?: out)?|routed|dominated|crushed|stunned|upset"
    r"|outlasted|bested|held off|took down|blew out|knocked off|overcame|(?:cruised|rolled) past"
    r"|(?:won|prevailed|triumphed) (?:over|against)"
)
SUBJECT = r"T(?: \( [^)]* \))?(?: \w+ly| were able to| managed to)?"
OBJECT = r"(?:the )?(?:host |visiting |rival )?T(?! ')"
RESULTS = {
    rf"{SUBJECT} ({BEAT}) {OBJECT}": "won",
    rf"{SUBJECT} (lost|fell|were beaten|were defeated)(?: # - #)? (?:to|by) {OBJECT}": "lost",
    rf"T [^PT,]*\b(win|victory) (?:over|against) {OBJECT}": "won",
    rf"T [^PT,]*\b(loss|defeat) (?:to|against) {OBJECT}": "lost",
    rf"{SUBJECT} (won)(?: the game)?(?: ,)? (?:# - #|\.)": "won",
    rf"{SUBJECT} (lost)(?: the game)?(?: ,)? (?:# - #|\.)": "lost",
}
NOT_THE_RESULT = r"\b(?:battle|boards|glass|paint|rebound\w*|not|n't|unable|could|aveng\w+)\b"
FINAL = rf"\b(?:{BEAT}|win|won|victory|loss|lost|fell|final score)\b"
OUTDID = r"(?:out ?(?:- )?(?:scor|rebound|assist|shoot|shot|play)\w*)"

# ---- Whose number it is

# Before a name, these show that it is not the one who acts: "started in place of P and had ...".
PLAYER_ASIDE = (
    r"\b(?:of|for|to|in|on|behind|alongside|without"
    r"|as well as|tied|fac\w+|match\w+|replac\w+|join\w+)"
    r"(?: the)?(?: [a-z]+)? $"
)
NEW_SUBJECT = r"(?:while|but|as|and|,) (?:the )?$"
TEAM_ASIDE = rf"\b(?:{BEAT}|{OUTDID}|against|over|to|than|past)(?: the| a)?(?: host| visiting)? $"
# "got 35 points and 7 assists from P"
GIVER = r"(?:(?: and| ,| -)+ # (?:- )?\w+)*(?: \w+)? (?:from|by) (?:[a-z]+ ){0,2}(P)\b"
CONCEDED = r"\b(?:forcing|forced|allow\w+|gave up|giving up|surrender\w+) (?:\w+ ){0,2}$"
# Subjects that are neither a named player nor a whole team.
GROUPS = (
    r"bench|starters|reserves|unit|duo|trio|pair|players|teams|others|nobody|former|latter"
    r"|guard|forward|center|veteran|rookie|star"
)
# What follows the name of a player who is not in the table.
DEEDS = r"[a-z]+ed|had|led|hit|went|put|shot"
TEAM_NAMES = (
    "Hawks Celtics Nets Hornets Bulls Cavaliers Cavs Mavericks Mavs Nuggets Pistons Warriors "
    "Rockets Pacers Clippers Lakers Grizzlies Heat Bucks Timberwolves Wolves Pelicans Knicks "
    "Thunder Magic 76ers Sixers Suns Blazers Kings Spurs Raptors Jazz Wizards"
).split()

# ---- Which game a clause is about

DAY = rf"\b({'|'.join(WEEKDAYS).lower()})\b"
CLAUSE = (
    r"(?<= )(?:[;\u2014]|while|but|as (?:he|they|the|P|T)|after|before|despite"
    r"|and (?:P|he|is|has|will|the T|T)"
    r"|, (?:which|his|its|their|the|a stretch|it|he|they|P|marking|giving|bringing|pushing))(?= )"
)
# An opening sentence is about this game, streaks and series and all, unless it has one of these.
SURELY_ELSEWHERE = rf"\b(?:{OTHER_GAMES.pattern}|per (?:game|contest|night)|[pra]pg|will|X)(?= )"
ELSEWHERE = (
    rf"{SURELY_ELSEWHERE}|\b(?:each opponent"
    r"|(?<!of )(?:this|the|his) (?:season|year|month|series|career)(?! - )"
    r"|(?:that|this) (?:span|stretch)"
    r"|(?:#|straight|consecutive|recent|both|those) (?:games|contests|outings|matchups|nights)"
    r"|(?:straight|consecutive) (?:game|contest)|in a row|so far|since|ago|earlier|yesterday"
    r"|(?:com(?:e|es|ing)|came) (?:off(?! the bench)|in ?to)|enter(?:ed|ing)"
    r"|(?:has|have|'ve|'s) (?:now |also )?(?:been|had|scored|posted|recorded|shot|totaled|put)"
    r"|'s now|'ll|upcoming|tomorrow|heads? (?:to|home|back)|travels?|hosts|takes? on|faces?"
    r"|returns? (?:home|to action))(?= )"
)
