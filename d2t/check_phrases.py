"""The words and phrases that the fact checker knows, and finding them in a text.

The lists are model-labelled. A sentence is first reduced to an outline, in which all the ways to
say one thing are one symbol:

    Kyle Lowry poured in 24 points (7-9 from the floor).   ->   . P poured in # PTS ( # - # FG ) .

P is a player, T a team of this game, X another team, # a number and NTH an ordinal. The other
symbols are the keys of TERMS. Hyphens are dropped, except between numbers. Each pattern below is
a regular expression over whole symbols.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from itertools import accumulate, groupby
from typing import NamedTuple

from d2t.prose import scan, sentences
from d2t.table_games import MISSING, NAME_COLUMNS, Entity, Game

# ---- From words to symbols

# An underscore joins the words of one phrase. The longest phrase that fits is taken.
TERMS = {
    "PTS": "points point pts pt",
    "REB": "rebounds rebound boards board reb rebs trb rbs caroms glass rebounding",
    "OREB": "offensive_glass offensive_rebounding offensive_rebounds "
    "offensive_rebound offensive_boards oreb orb",
    "DREB": "defensive_glass defensive_rebounding defensive_rebounds "
    "defensive_rebound defensive_boards dreb drb",
    "AST": "assists assist dimes dime helpers helper ast asts",
    "STL": "steals steal swipes thefts stl stls",
    "BLK": "blocks block blocked_shots blocked_shot swats swat rejections rejection blk blks",
    "TO": "turnovers turnover giveaways miscues tov tos",
    "PF": "fouls personal_fouls foul pf",
    "MIN": "minutes minute min mins mp",
    "FG": "fg fgs field floor field_goal field_goals fgm_a",
    "FG3": "3pt 3pts 3p 3pm 3fg 3ptrs 3_pt 3s threes triples triple treys trey deep downtown "
    "distance arc long_range long_distance perimeter three_point 3_point three_pointer "
    "three_point_line 3_point_line three_pointers 3_pointer 3_pointers three_balls 3pm_a",
    "FT": "ft fts free_throw free_throws free_throw_line line stripe foul_line foul_shots "
    "freebies ftm_a",
    "%": "percent percentage pct per_cent",
    "Q1": "q1 1q first_quarter 1st_quarter opening_quarter first_period opening_period first_frame "
    "opening_frame first_12_minutes opening_12_minutes one_quarter 1st_qtr",
    "Q2": "q2 2q second_quarter 2nd_quarter second_period second_frame 2nd_qtr",
    "Q3": "q3 3q third_quarter 3rd_quarter third_period third_frame 3rd_qtr three_quarters",
    "Q4": "q4 4q fourth_quarter 4th_quarter final_quarter fourth_period final_period final_frame "
    "fourth_frame last_quarter final_12_minutes last_12_minutes 4th_qtr",
    "H1": "first_half 1st_half opening_half first_24_minutes first_two_quarters 1h h1",
    "H2": "second_half 2nd_half final_24_minutes final_two_quarters last_two_quarters 2h h2",
    "HALFTIME": "halftime half_time half intermission the_break ht locker_room",
    "OT": "overtime ot 2ot extra_period extra_session extra_frame",
    "DD": "double_double dub_dub",
    "TD": "triple_double",
    "TENS": "double_figures double_digits double_digit_points double_digit_scoring double_figure",
    "BENCH": "bench second_unit reserves reserve sixth_man subs",
    "STARTERS": "starters starter starting_five starting_lineup starting_unit first_unit",
    "HIGH": "game_high game_best game_leading team_high team_best team_leading",
    "TOP": "top_scorer leading_scorer high_scorer high_point_man scoring_leader top_scored",
    "LED": "led leads leading paced paces pacing topped_all",
    "OUTSCORED": "outscored outscoring outscore outscores out_scored out_scoring out_score",
    "OUTREB": "outrebounded outrebounding outrebound out_rebounded out_rebounding out_rebound",
    "OUTAST": "outassisted out_assisted out_assisting",
    "OUTSHOT": "outshot out_shot outshooting",
    "WIN": "win wins won winning victory victorious prevailed prevail prevails triumph triumphed",
    "LOSS": "loss lost lose loses losing",
    "DAY": "monday tuesday wednesday thursday friday saturday sunday",
    "MONTH": "january february march april june july october november december jan feb mar apr oct "
    "nov dec august september",
    "INJURY": "injury injuries injured sidelined illness sprained sprain soreness sore ankle knee "
    "hamstring concussion surgery suspension suspended ailing groin calf strained",
    "STANDINGS": "standings seed seeded playoff playoffs postseason last_place first_place "
    "second_place third_place fourth_place games_back games_behind .500",
    "STREAK": "streak skid in_a_row consecutive back_to_back",
    "FLOW": "battled_back fought_back clawed_back stormed_back rallied comeback pull_away "
    "pulled_away wire_to_wire entirety buzzer never_trailed",
    "BEST": "season_high season_best career_high career_best season_low career_low "
    "franchise_record career_night",
    # These keep a word from being taken for one of the symbols above, or for a number.
    "guard": "point_guard shooting_guard",
    "forward": "power_forward small_forward big_man floor_general",
    "statline": "stat_line box_score_line line_score",
    "trouble": "foul_trouble",
    "nobody": "no_one",
    "contest": "this_one that_one close_one",
    "allowed": "gave_up gives_up giving_up",
    "advanced": "true_shooting effective_field_goal ts efg usage",
    "arena": "golden_1",
    "among": "one_of",
    "part": "half_of half_as half_a half_court half_his",
    "both": "between_two two_teams two_squads two_sides one_another",
    "on": "on_the_floor",
    "vs": "vs. versus v",
}
LEAGUE = (
    "ATL Atlanta Hawks, BOS Boston Celtics, BKN Brooklyn Nets, CHA Charlotte Hornets, "
    "CHI Chicago Bulls, CLE Cleveland Cavaliers, DAL Dallas Mavericks, DEN Denver Nuggets, "
    "DET Detroit Pistons, GSW Golden_State Warriors, HOU Houston Rockets, IND Indiana Pacers, "
    "LAC Los_Angeles Clippers, LAL Los_Angeles Lakers, MEM Memphis Grizzlies, MIA Miami Heat, "
    "MIL Milwaukee Bucks, MIN Minnesota Timberwolves, NOP New_Orleans Pelicans, "
    "NYK New_York Knicks, OKC Oklahoma_City Thunder, ORL Orlando Magic, PHI Philadelphia 76ers, "
    "PHX Phoenix Suns, POR Portland Trail_Blazers, SAC Sacramento Kings, SAS San_Antonio Spurs, "
    "TOR Toronto Raptors, UTA Utah Jazz, WAS Washington Wizards"
)
SHORT_NAMES = {
    "Dubs": "Warriors", "Raps": "Raptors", "Wiz": "Wizards", "Nugs": "Nuggets", "Celts": "Celtics",
    "Sixer": "76ers", "Blazer": "Trail Blazers", "WSH": "Wizards", "PHO": "Suns", "BRK": "Nets",
    "CHO": "Hornets", "NOLA": "Pelicans", "GS": "Warriors", "NY": "Knicks", "SA": "Spurs",
}  # fmt: skip
# Capitalised words that are no part of a name, though one may follow: "Rookie Okafor".
TITLES = frozenset(
    "The Guard Forward Center Rookie Veteran Star All-Star Superstar Reserve Backup Teammate For "
    "And But While With Behind Despite Although Both Only Meanwhile Even When After Coach".split()
)
# What follows the name of a player who is not in the table.
DEEDS = r"[a-z]+ed|had|led|hit|went|put|shot|came|was|adds|scores|has|[:(]|'s|\d+|, who"

# ---- What a number measures

COLUMNS = frozenset("PTS REB OREB DREB AST STL BLK TO PF MIN OWN".split())  # OWN: of another sport
COUNTS, SHOTS = "|".join(sorted(COLUMNS)), ("FG3", "FT", "FG")
ADJECTIVES = r"(?:(?:HIGH|BEST|total|made|big|huge|quick|costly|BENCH|team|[QH]\d) ){0,2}"
NOUN = rf"(?:(?<=\. # ): )?{ADJECTIVES}(?:{COUNTS}|FG3|FT|FG)(?! : #)"
MORE_NUMBERS = r"(?:, # )*(?:, )?and #|PTS and #(?= PTS)"
OUT_OF = rf"(?:-|/|for|(?:out )?of(?: his| their| its)?) #(?! - #| {ADJECTIVES}(?:{COUNTS}) (?!:))"
KIND_OF_SHOT = (
    r"(?:: T (?:'s? )?)?(?:(?:shooting|shots?|attempts|tries|clip|mark|success|rates?|tall\w+"
    r"|figures?|of|his|their"
    r"|its|on|from|at|the|beyond|behind|charity|effort|night|as a team|\( # % \)|\)) ){0,8}"
    r"(?:FG3|FT|FG|shooting|shots|attempts|overall)"
)
TWO_PERCENTAGES = rf"(?:% )?and # % {KIND_OF_SHOT} and {KIND_OF_SHOT}"
SHOOTING = r"shot|shoot\w*|went|going|hit|hitting|made|making|was|finish\w+|on|convert\w+|OUTSHOT"
TRIED = r"(?:on|among|(?:among|part|of|all) (?:his|their|its|the)|attempt\w+|took|need\w+)"
TRIED += r"(?: just| only)?"
# A column can be named first, as in "FG%: T 55%, T 42%" and "Rebounds: P 11, P 9".
ENTRIES = r"(?: (?:[#%,:;()/PT-]|'s?|vs|to|and|for|shot|went|hit|made|had|with|just|only))*"
SHOT_LABEL = rf"(?:(?:FG3?|FT)(?: %| shooting| made)? :|(?<=[.,:] )(?:FG3?|FT)(?: %)?){ENTRIES}"
SHOT_LABEL += r"|(?<!# )(?:FG3?|FT) \("
LABEL = rf"(?<=[.,:;] )(?:{COUNTS}|FG3?|FT)(?: %| made| leaders?)?(?= [:PT#]|$){ENTRIES}"
LABEL += rf"|(?<!# )(?:{COUNTS}) \(|(?:(?<=in )|(?<=the ))(?:{COUNTS}) with"  # "in assists with 8"
TIED_AT = r"(?:tied|even|knotted|deadlocked)(?: \w+){0,2} at"
TEAM_ENTRY = r"T(?: :| 's?| \()?|# \) :|# (?:Q\d|OT) ,"
OTHER_LABEL = r"(?!final|scores?|result|recap)[a-z]+ :"  # "Largest lead: T 16"
# A number with no noun is followed by one of these. Its verb may show what it counts.
BARE_END = (
    r"[.,;:)(PT@]|and|on|off|in|for|while|as|to|of (?:his|their) own|each|apiece|from|with|but|at"
    r"|heading|going|entering|through"
    r"|after|before|vs|respectively|final|were|was|LED|came|night|effort|outing|performance"
    r"|[QH]\d|OT"
)
MERELY = r"(?: (?:just|only|a|an|mere|another|HIGH|BEST|of))*"
VERBS = {
    rf"(?:scor(?:ed|es|ing|e)|pour\w+ in|drop(?:ped|s|ping)|net(?:ted|s)|# for){MERELY}": "PTS",
    rf"(?:grabb?(?:ed|s|ing)?|(?:pull|haul)\w* (?:down|in)|corrall?\w*|snag\w*){MERELY}": "REB",
    rf"(?:dish\w*(?: out)?|hand\w+ out){MERELY}": "AST",
    rf"(?:block(?:ed|ing)|swatt\w+|reject\w+){MERELY}": "BLK",
    rf"(?:turn\w* (?:it|the ball) over|cough\w+ (?:it|the ball) up){MERELY}": "TO",
    r"stole the ball": "STL",
}
HAD = (
    r"(?:with|had|has|got|(?:compared|held|limited|way|route) to"
    r"|(?:add|contribut|post|tall|record|notch|provid|manag|total|commit)\w*"
    rf"|(?:chip|pitch|turn)\w* in|put\w* up|\w+(?:ed|s|ent) for|HIGH"
    rf"|P(?: 's?| \(| :)?|\) :){MERELY}"
)
ECHOED = r"(?!MIN|\w+A$|\w+_PCT)\w+"  # the columns that such a number can take from an earlier one
BENCH_POINTS = r"BENCH PTS|PTS (?:from|off) (?:of )?(?:the|their|its) BENCH"
OF_HIS = r"# of (?:his|their|its)(?: HIGH| BEST)?"  # "12 of his 30 came in the first half"
SHARE = r"of (?:the team 's|(?:the )?T 's?|their) #"  # "14 of the team's 31 assists"
WHOLE_GAME = r"finish\w+|HIGH|DD|TD"
# Words that make a number a part or a bound of the statistic, and not its value.
PART_BEFORE = (
    r"within|least|than|under|below|above|about|around|roughly|nearly|almost|first|final|last|sub"
    r"|opening|closing|straight|additional|as \w+ as|assisted on|up to|plus|minus|\+|next|top|NTH"
    r"|(?:scor\w+|shot|shooting|on|slightly|just|had|for|well) over|T up|\. down|between # and"
    r"|(?<!LED )by|advanced(?: \S+){0,2}|to reach|miss\w+(?: just| only)?"
)
PART_AFTER = (
    r"(?:(?!to|in|and|,)\S+ ){0,2}(?:lead|deficit|margin|advantage|cushion|run|spurt)|edge|swing"
    r"|favou?rites?|underdogs?|play|hole|differen\w+|plateau|or (?:more|less|fewer|better)|plus"
    r"|shy|short|away|more|fewer|less|left|remaining|stretch|span|to go(?! along| with)|to play"
    r"|into|later|in the paint|in transition|off (?:of )?(?:\S+ ){0,2}TO|STREAK|on the clock|mark"
    r"|scorers|advanced|in each"
    r"|(?<=PTS )(?:from|at) (?:the |beyond the )?(?:FT|FG3)|per|a (?:game|night)|(?<=PTS )game"
)
FINAL_NOUN = (
    r"WIN|LOSS|defeat|blowout|rout|drubbing|beatdown|laugher|romp|thrashing|demolition|setback"
)
MARGIN_AFTER = (
    rf"(?:more|fewer|less) (?!PTS|MIN)(?:{COUNTS})|: (?:\w+ )?margin of WIN"
    r"|PTS (?:(?!(?:in|to|the|and|for) )\w+ ){0,2}?"
    rf"(?:{FINAL_NOUN}|lead|deficit|margin|advantage|edge|cushion|hole)"
)
MARGIN_BEFORE = (
    r"(?:(?<!were LED )(?<!was LED )by|(?:were|was|,|HALFTIME) (?:up|down)|trail\w+"
    r"|(?:margin|lead|deficit|WIN) (?:of|:|was))(?: just| only)?"
)
IN_DOUBLE_FIGURES = (
    r"(?:of (?:the |their )?(?:# )?)?(?:(?:other|different|T|BENCH|STARTERS|players|more) )*"
    r"(?:(?!and)[a-z]+ ){0,3}TENS"
)
NOT_ALL = r"other|more|least|another|# of|featured|included"
COMBINED = frozenset("combined combining combine combines together collective collectively".split())
RECORD = (
    r"- #(?! (?:at |on the |in )?(?:home|road|away|in|against|when|over|since|without|with P) )"
)
RECORD_BEFORE = (
    r"(?:improv|mov|f[ae]ll|drop|slip|sl[iu]|climb|ris|rose|sink|sank|lift|push|send|sent|bring"
    r"|brought|even)\w*(?: the)?(?: T| them| \w+ record| T 's? record)? (?:to|at)"
    r"|(?:now|sits?|stands?|are|is|records?)(?: at| of| :| to| is)?(?: T(?: # - # , T)?)?"
)
RECORD_AFTER = (
    r"(?:record )?on the (?:season|year)|record [,.]|: T 's? record|overall|(?<=the # - # )T"
)
NOT_NOW = r"came|com\w+|enter\w+|checked|before|last|previous|home|road|X"
RECORD_OWNER = r"T(?: 's? record)?(?: to| at| :| \()?"
# Phrases whose numbers are about the calendar or about other games.
CALENDAR = {
    r"MONTH (?:#|NTH)(?: , YEAR)?": "DATE",
    r"(?:#|NTH) (?:\w+ ){0,2}?(?:of|in) (?:their |its |his |the )?(?:last|past|NTH|previous) #"
    r"(?! MIN| seconds| PTS| shots)": "OTHER_GAMES",
    r"(?:#|NTH) (?:\w+ ){0,2}?(?:straight|STREAK)(?! PTS)": "STREAK",
    r"(?:#|NTH) (?:\w+ )?STANDINGS|NTH (?:place|spot|in the (?:east|west|league)\w*)": "STANDINGS",
}

# ---- Parts of the game

# The column of each period. "" is a stretch that has none, and @ marks the score at a break.
UNTIL, ENTERING = r"(?:after|through|end of|end)(?: the)?", r"(?:into|enter\w+|start of)(?: the)?"
PERIODS = {
    r"(?:(?:early|late|midway|halfway|left|remaining|MIN|seconds|to go|to play) (?:in|into|through"
    r"|of)|to (?:start|open|begin|close|end)(?: out)?) the (?:[QH]\d|OT)|Q\d and (?:the )?Q\d"
    r"|(?:final|last|NTH|opening) (?:# )?(?:MIN|seconds)|quarters?|periods?|down the stretch"
    r"|regulation|(?:#|MIN|seconds?) (?:left|remaining|to play|to go(?! along| with))"
    r"|(?:lead|deficit|gap) (?:to|from)(?= (?:just |only )?#)|to tie|to within": "",
    r"(?:after|since|out of|following) (?:the )?HALFTIME": "PTS_HALF2",
    rf"{UNTIL} Q1|{ENTERING} Q2": "@PTS_QTR1",
    rf"HALFTIME|{UNTIL} (?:Q2|H1)|{ENTERING} (?:Q3|H2)": "@PTS_HALF1",
    rf"{UNTIL} Q3|{ENTERING} Q4": "@PTS_QTR123",
    **{f"Q{n}": f"PTS_QTR{n}" for n in "1234"},
    **{f"H{n}": f"PTS_HALF{n}" for n in "12"},
    r"(?<!\( )OT(?! WIN| LOSS| thriller| game)": "PTS_OT",
    r"(?:the|that) (?:quarter|period|frame)": "SAME",
}
PERIOD_WORDS = frozenset(
    "Q1 Q2 Q3 Q4 H1 H2 HALFTIME OT quarter quarters period periods frame stretch regulation final "
    "last opening NTH left remaining play go lead deficit gap tie within".split()
)
PERIOD_LABEL = r"(?:[QH]\d|HALFTIME)(?: \w+)? :"
RUNNING = r"LED|lead|trail\w*|up|down|ahead|tied?|deficit|cushion"
# What a pair such as "42 - 40" compares, if not points. "" is something that has no column.
CONTESTS = {
    r"paint|fast ?break|chance|run|spurt|burst|series|PTS off|ratio|transition|attempts|AST to TO"
    r"|STARTERS|(?<!# )(?<!a )(?:FG3|FT)(?! :| made :)": "",
    r"OUTREB": "REB",
    r"OUTAST": "AST",
    r"OUTSHOT": "FG_PCT",
    r"BENCH": "BENCH_PTS",
    **{f"(?<!# ){c}|(?<=- # ){c}": c for c in sorted(COLUMNS - {"PTS", "MIN", "OWN"})},
    **{f"{shot}(?= :| made :)": f"{shot}M" for shot in SHOTS},
}
THAT_BATTLE = r"that (?:battle|category|differential)"  # which an earlier clause has named
# A period or a contest is not said of what lies beyond one of these.
NEW_STATEMENT = (
    r"(?:and|,) (?:\w+ ){0,3}# (?:-|to) #|# - # (?:\w+ ){0,4}(?:, )?and|including|, with #"
    r"|(?<=# Q\d ),|(?<=# OT ),|(?<=PTS )(?:, |\( )?# of"
)

# ---- Who won

BEAT = (
    r"(?:defeat(?:ed|s|ing)?|def|beat(?:s|ing)?|down(?:ed|s|ing)|(?<=T )(?:down|top|edge)|tops"
    r"|topp(?:ed|ing)|edg(?:ed|es|ing)(?: out)?|bested|overc[ao]me|(?<!the )past|rout of"
    r"|(?:rout|crush|upset|outlast|trounc|thrash|dismantl|stun|shock|demolish|surviv|dispatch|sink"
    r"|clobber|throttl|steamroll|toppl|hammer|smash|pummel|thump|destroy|blast|wallop|sank|upend)"
    r"(?:e|s|es|n?ed|[nt]?ing)?|(?:held|hold\w*|fend\w*|knock\w*) off|(?:blew|blow\w*) out"
    r"|(?:took|tak\w+) (?:down|care of)|(?:roll|cruis)\w* over|hand(?:ed|s|ing)"
    r"|(?:WIN|rout|blowout)(?: [a-z]+| DAY| # - #)? (?:over|against))"
)
BEATEN = (
    r"(?:(?:LOSS|f[ae]ll(?:s|ing)?|defeat|succumb\w+)(?: # - #| short| at home)? (?:to|against)"
    r"|(?:beaten|defeated|routed|crushed|edged|blown out|upset)(?: # - #)? by)"
)
THE = r"(?: the| an?)?(?: (?!(?:to|and|of|for|in|at|as|with|by|from|on|while|but)\b)[a-z]+){0,2}"
THE += r"(?: # - #)?"  # all that may stand between a verb and the team that is its object
RESULTS = {BEAT + THE: "won", BEATEN + THE: "lost", rf"(?:drew|tied)(?: # - #)? with{THE}": "drew"}
RESULT = rf"{BEAT}|WIN|LOSS|fell"
NOT_THE_RESULT = (
    r"'s?|BENCH|STARTERS|(?:, )?(?:# - # |by # (?:PTS )?)?(?:, )?(?:in|on|over|during|from|at) the "
    r"(?:[QH]\d|REB|paint|FG3|FT|final)|(?:the|a) (?:\w+ )?(?:WIN|lead|ball|game)"
)
SCORE_BEFORE = (
    rf"(?:(?:{BEAT}|{BEATEN}){THE} T(?: \( # - # \))?|WIN|LOSS|fell|final(?: score)?(?: of| was)?"
    r"|drew|score of)(?: [,:])?"
)
SCORE_AFTER = rf"(?:(?:OT|[a-z]+) )?(?:{FINAL_NOUN})"
IN_A_PART = r"(?:, )?(?:in|at|after) (?:the )?(?:[QH]\d|HALFTIME)"
WINNER = r"T(?: \( # - # \))?(?: \w+ly)?|they|T and"
WON_IT = r"(?:the game |it )?(?:, )?(?:# - #|by #|on DAY|at home|on the road|in OT|\.)"
THE_WIN = (
    r"(?:in|despite|with|to|got|took|(?:earn|secur|seal|notch|claim|suffer|snag)\w*"
    r"|(?:pull|pick|grind|ek)\w+ (?:out|up|off)) (?:the|an?|this)"
    r"(?: (?:[a-z]+|# - #|# PTS|OT)){0,3}"
)
AHEAD = "WIN OUTSCORED OUTREB OUTAST OUTSHOT took taking advantage edge dominated up ahead".split()
AHEAD += ["more"]
BEHIND = "LOSS trailed trailing down deficit fewer".split()
UP_OR_DOWN = r"was|were|went|go|going|[T,.]"  # and not "put up 20 points"
WITH_SCORE = (
    rf"(?:{COUNTS}) (?:\( # \) )?than|(?:\S+ ){{0,5}}(?:# - #|by #)"
    r"|(?:the |that )?(?:\w+ )?(?:battle|[QH]\d)"
    r"|(?:at|after) (?:the )?(?:HALFTIME|Q\d)"
)
AFTER_SCORE = r"(?:# - #|# PTS)(?: \w+)?"
THE_OTHER_TEAM = r"(?:(?:# - # )?by )?(?:the )?(?:host |visiting )?T"
WAS = r"(?:was|were|been|being|got|getting|be)(?: \w+ly)?"
# A claim does not count after one of these: "one rebound shy of a double-double".
HEDGE_ENDS = r"[,:]|and"
HEDGE = (
    r"not|n't|never|no|unable|could|would|should|if|tr(?:y|ying|ied)|without|within|almost|shy|yet"
    r"|short of|away from|close to|supposed|chance|towards?|must|enough|nobody|neither|(?:fail|hop"
    r"|need|near|flirt|miss|expect|look|seem|approach|threat|aveng|appear|usual|normal)\w*"
)

# ---- Whose claim it is

CLAUSE = (
    r";|while|but|whereas|(?:al)?though|as (?:he|they|the|P|T|it|this)|despite"
    r"|(?:after|before)(?! (?:the )?[QH])|and (?:P|he|they|is|has|have|will|now|the T|T)"
    r"|for (?:their|its|his) NTH|to (?:extend|snap|end|halt|improve|move|run|push|keep|stay|remain)"
    r"|(?:, |and )?(?:extend|snapp|halt|mark|giv|bring|push|improv|mov)(?:ing|ed)"
    r"|, (?:which|his|its|their|the|a stretch|it|he|they|P|who (?:is|are|has|have|'s|will))"
)
SUBJECTS = frozenset(["P", "T", "he", "they"])
AND_PLAYER = r"(?:, P )*(?:, )?and P"
PLAYERS_AND = r"(?:P , )*P(?: ,)? and(?: fellow)?(?: teammate| guard| forward| center| rookie)?"
ENDS_A_CLAUSE = r"(?:PTS|REB|AST) (?:by|from)|behind|to"  # "20 points from P and P added 12"
SECOND_OF_TWO = r"and P \([^()]*\)"  # "P (14 points) and P (13 points) led the bench"
EACH = r"each|pair of|matching|apiece|a piece|both|all"
# Before a name, these show that it is not the one who acts: "started in place of P and had ...".
PLAYER_ASIDE = (
    r"(?:(?<!duo )(?<!trio )(?<!pair )(?<!tandem )(?<!court )of|for|to|in|on|behind|alongside"
    r"|without|than|against|over|as well as|(?:pace|up) with|fac\w+|replac\w+|join\w+)"
    r"(?: the)?(?: (?!and|as|but|while|with|from|by|was|when|were|year)[a-z]+)?"
)
MATCHED, VERB = r"match\w+|tied|tying", r"LED|had|[a-z]+ed|went|shot|hit|put|was|came"
PLAYER_ACTS = r"(?:, )?who|\w+ing (?:\w+ ){0,2}#|(?:\( |'s? |had )?(?:a |HIGH )*#|\( T|:|\w+ed #"
PLAYER_ABSENT = r"(?:\( )?INJURY|\( (?:rest|hip|toe|foot|back|wrist|shoulder)|out|resting|sitting"
PLAYER_ABSENT += rf"|(?<=ed by P ), (?:{VERB})"  # "P, guarded by P, had"
UNCLEAR = r"(?:into|for) (?:an? )?#"  # "P found P for 16 points"
# Where the words come first: "led by P", "the only other starter in double figures was P".
NAMED_NEXT = r"(?:(?:by|from|was) (?:[a-z]+ ){0,2})?P"
NAMED_LATER = (
    r"(?:(?:(?!as|while|but)[a-z]+|T|'s?|TENS|PTS|BENCH|STARTERS) ){0,9}?(?:by|from|was|were|[,:]) "
    r"(?:(?:[a-z]+|HIGH|#|PTS|DD|TD|BENCH) ){0,6}?P|(?:[a-z]+ )?P"
)
# After a comparison, a team owns the next number without becoming the subject.
COMPARED_WITH, ITS_NUMBER = r"(?:to|than|of|with)(?: the)?", r"(?:'s?|\() (?:[a-z]+ )?#(?! - #)"
TEAM_VERB = rf"(?:\( # - # \) )?(?:{VERB}|were|are|is|made|held|took|got|WIN|LOSS|OUT[A-Z]+|fell)"
TEAM_OBJECT = (
    rf"(?:{BEAT}|OUT[A-Z]+|against|over|(?<!compared )to|than|vs|LED|trail\w+|host\w+){THE}"
)
FACING = rf"(?:{BEAT}|against|over|vs|to){THE}"
TEAM_ACTS = (
    r"(?:\( # - # \) )?(?:, )?who|'s? (?:[a-z]+ )?#|#(?! - #| PTS| REB)|:|shoot|record"
    r"|to (?:an? )?(?:[a-z]+ )?#(?! - #| PTS)"
)
NEW_SUBJECT = r"(?:[.,;:(]|while|but|as|and|with|whereas|when|\w*though|after|before|that"
NEW_SUBJECT += r"|watch\w*|saw|let)(?: the)?(?: host| visiting)?"
OWN_AGAIN = ("committing", "added", "adding")  # after these, the subject owns the numbers again
HELD = frozenset(
    "held holding hold holds limited limiting limit forced forcing force forces allowed allowing "
    "surrendered surrendering conceded conceding elicited eliciting".split()
)
# "got 35 points and 7 assists from P", "compared to 38 for the T"
LIST = rf"(?:(?:and |, )*(?:#|{COUNTS}|DD|-) ){{0,12}}"
GIVER = rf"{LIST}(?:[a-z]+ )?(?:off the BENCH )?(?:from|by) (?:[a-z]+ ){{0,2}}P"
GIVER_OR_TEAM = rf"{GIVER}|{LIST}(?:from|by|for) (?:the )?T(?! '| BENCH)"
ROLES = (
    "guard forward center veteran rookie star superstar wing swingman sharpshooter mvp old backup"
)
HIS_GAME = ["DD", "TD", "performance", "effort", "outing", "statline"]
HE, SEVERAL = [*ROLES.split(), *HIS_GAME], ["duo", "trio", "pair", "tandem"]
SIDES = {"hosts": (0,), "visitors": (1,)}
BOTH_TEAMS = r"each team|both teams"
# Words that stand for a subject, and what must come before them if they do.
OPENER = r"(?:[.,]|as|while|but|and)"
STAND_INS = {
    **dict.fromkeys(["they", "N", "nobody", "neither", "others", "backups"], r"\S+"),
    **dict.fromkeys([*ROLES.split(), *SEVERAL], rf"{OPENER} the(?: \S+){{0,3}}"),
    **dict.fromkeys(HIS_GAME, r"\. th(?:e|at)"),
    **dict.fromkeys(["former", "latter", "rest", *SIDES], "the"),
    **dict.fromkeys(["BENCH", "STARTERS"], rf"{OPENER}(?: the| their| its)?(?: T(?: 's?)?)?"),
    **dict.fromkeys(
        ["backcourt", "frontcourt", "players", "teams", "both"],
        r"(?:[.,]|as|while|T|T 's?|other)(?: the| #| both| their| BENCH)*",
    ),
    "other": r"(?:[.,]|as|while) the",
    "team": rf"{OPENER} (?:the|his)|as a|each",
}
ACTORS = {"P", "T", "he", "his", *HELD, *STAND_INS}  # all that can change whose a number is
# A line that is only a name is a heading. Under it, a line that starts like this is about him.
NAME_ALONE = r"(?:(?:the|[PT:,()#-]|'s?|for|top|key|box|score|stats|notes|\w+ers|standouts) )*\."
ALSO = r"also (?:#|had|added)"  # and this is about the player of the sentence before
FRAGMENT = r"[#A-OQ-SU-W]\w*|TO|TD|\w+ed|had|shot|went|hit|made|also|team|game|off"
# Whose player he is: "P (T)", "T guard P", "the T were led by P", "P scored 20 for the T".
TAG = r"(?<=P [(,:] )T [,.):]"
ROLE = rf"(?:(?:{ROLES.replace(' ', '|')}|all|big|starting|BENCH|TOP|NTH|year|leaders?) ){{0,3}}"
APPOSITION = rf"(?:'s? )?{ROLE}P"
TEAM_THEN_PLAYER = (
    rf"{APPOSITION}|side , P|(?<=\. T ): P(?= [:(#,])"
    rf"|(?:(?<=for T )|(?<=for the T ))(?:\( # - # \) )?[,:] {ROLE}P"
    r"|(?:\( # - # \) )?(?:, \w+ , )?(?:(?:was|were) (?:\w+ )?LED(?: in scoring)? by|got|received)"
    r" (?:(?:[a-z]+|#|PTS|HIGH|DD|TD|,) ){0,7}?P"
)
PLAYER_THEN_TEAM = (
    r"(?:P of|LED(?: the way| all)?|(?<!much )(?<!problems )(?<!reach )(?<!hand )(?<!trouble )for"
    r"|lead|pace|lifts?|lifted|power\w+|carr\w+)(?: the)?"
)
NOT_HIS = r"'s? (?!BENCH)\S+|defense|fans"

# ---- Which game a clause is about

SCHEDULE = (
    r"will|'ll|upcoming|tomorrow|on deck|up next|next (?:up|game|contest|matchup|stop|:|,)|awaits?"
    r"|(?<=\. )next|heads? (?:to|home|back|out)|travels?|(?:remains?|returns?|stays?|'re) home"
    r"|days? off"
    r"|(?:(?<!the )hosts?|visits?|(?<!to )plays?|faces?|takes? on|welcomes?)(?= .{0,80}DAY)"
)
LOOKS_BACK = (
    r"averag\w*|previous|prior|per (?:game|contest|night)|[pra]pg|X|YEAR - #|in MONTH"
    r"|(?:last|past|next) "
    r"(?:#(?! MIN| seconds| PTS)|few|couple|several|time|DAY|(?:game|contest|outing|matchup"
    r"|meeting|night|week|month|season|year)s?)"
)
# An opening sentence is about this game, streaks and series and all, unless it has one of these.
SURELY_ELSEWHERE = {SCHEDULE: "SCHEDULE", LOOKS_BACK: "OTHER_GAMES"}
ELSEWHERE = SURELY_ELSEWHERE | {
    r"(?<!of )(?:this|the|his) (?:season|year|month|series|career)|(?:that|this) (?:span|stretch)"
    r"|(?:#|straight|STREAK|recent|both|those) (?:games|contests|outings|matchups|nights|tries)"
    r"|on MONTH|continue to \w+|fresh off|so far|since|ago|earlier|yesterday|lately|recently"
    r"|enter(?:ed|ing)(?! the [QH])|(?:com(?:e|es|ing)|came|checked) (?:off(?! the BENCH| of the B)"
    r"|in ?to)|'s now|(?:has|have|'ve|'s) (?:now |also )?"
    r"(?:been|had|scored|posted|recorded|shot|totaled|put|WIN|LOSS|dropped|combined)": "OTHER_GAMES"
}
CAME_INTO = r"(?:came|checked|went) (?:in to|into)|entered"  # the day after this is the game's
OPPONENT = rf"(?:against|host(?:ing|s)?(?: to)?|play|visit\w*|on|face|with|await|to|in){THE}"
# Where a coming game is played is part of the claim about its opponent.
WHERE = r"(?:at home|on the road|home|road|travels?|hosts?|visit\w*)(?: [a-z]+){0,5}"
UNSUPPORTED = {kind: kind for kind in ("INJURY", "STANDINGS", "STREAK", "FLOW")}
UNSUPPORTED["BEST"] = "OTHER_GAMES"
SPAN_OF_GAMES = r"last|past|previous|next"
COUNTED_ORDINAL = r"(?:his|their|its) NTH"  # "their 14th win"

# ---- Claims in words

# What follows a word that ranks a player, among whom it ranks him, and in which column.
NOT_A_SCORE = r"(?! (?:\( # - # \) )?(?:to|past|over|back|by|# - #))"
RANKS = {
    "LED": r"(?:the |all |his |both )?(?:way for the BENCH|way|charge|team|T|BENCH|STARTERS|scor\w+"
    rf"|players|game){NOT_A_SCORE}|with|in \w+|by (?!#(?! PTS from)|as many|TENS)\S+",
    "lead": rf"(?<=to lead )(?:the |all )?(?:way|team|T|BENCH|scorers){NOT_A_SCORE}",
    "TOP": r"(?<!NTH TOP )(?<!league 's TOP )(?<!\. TOP )\S+|:",
    "HIGH": r"\S+",
    "NTH": r"on the (?:team|T)|in scoring|(?<!league 's NTH )TOP",
}
POOLS = {"BENCH": "BENCH", "STARTERS": "STARTERS", "T": "TEAM", "team": "TEAM"}
POOLS |= dict.fromkeys(["all", "game", "both"], "GAME")
LED_IN = {
    r"scoring|scorers|in PTS|(?<=HIGH )PTS": "PTS",
    r"(?:in|the) REB|rebounders?": "REB",
    **{f"in {column}": column for column in ("AST", "STL", "BLK", "MIN", "TO")},
}
ONLY = r"(?:only|lone) (?:(?!and|but|as|fail|not)(?:[a-z]+|T|'s?|#|STARTERS|BENCH) ){0,9}"
ONLY += r"(?:in|to \w+|\w+ed|\w+ing)"
REACHED = r"(?:scor\w+|finish\w+|were|was) in|reach\w*|hit"
NOT_IN_POINTS = r"in (?!PTS|scoring|the)\S+|REB|AST"
FOLLOWED = r"followed(?: up| him)? with|(?<=was )next|(?<=right )behind|(?<=close )behind"
# Verbs that go on with the team that the text has been describing.
GOES_ON = r"followed|chipped|added|also|was (?:next|NTH|right|the only)|LED the BENCH"


class Wording(NamedTuple):
    """The phrases before and after a key symbol, and the claim that they make."""

    before: str
    after: str
    whose: str  # the "player" or the "team" that is acting, or the one that the symbol has "named"
    kind: str
    value: float | str
    column: str = ""


AGAIN = r"NTH(?: straight| STREAK)?"  # "his second double-double in a row" is all one claim
BENCH, STARTER = ("player", "ROLE", "bench"), ("player", "ROLE", "starter")
AT_HOME, AWAY = ("team", "VENUE", "home"), ("team", "VENUE", "away")
WORDINGS = {
    "DD": [Wording(before, "", "player", "DOUBLE", "double-double") for before in (AGAIN, "")],
    "TD": [Wording(before, "", "player", "DOUBLE", "triple-double") for before in (AGAIN, "")],
    "BENCH": [
        Wording(
            r"off(?: of)?(?: the)?|(?:boost|spark|lift) from the|(?:anchor|spark|headlin)\w+ the"
            r"|(?:in|as) an?|\(|(?<=LED )(?:the|all)(?: T| T 's?)?",
            "",
            *BENCH,
        ),
        Wording("", r"LED|high|(?:guard |forward |center )?P", *BENCH),
    ],
    "STARTERS": [
        Wording(r"(?:into|joined) the|as a|(?<=LED )(?:the|all)", "", *STARTER),
        Wording("", "P", *STARTER),
    ],
    "start": [Wording(r"(?:got|drew|earned|getting|drawing) (?:the|a)", "", *STARTER)],
    "started": [Wording("", r"in place|in the \w+court|at|for|and|alongside", *STARTER)],
    "starting": [Wording("", r"guard|forward|center|in place|nod", *STARTER)],
    "play": [
        Wording(r"did (?:not|n't)", r"[.,;(]|due|because|on", "player", "ROLE", "did not play")
    ],
    "scoreless": [Wording(r"was|went|held|finished", "", "player", "NUMBER", 0, "PTS")],
    "fouled": [Wording("", "out", "player", "NUMBER", 6, "PF")],
    "road": [Wording("", r"WIN|LOSS|defeat", *AWAY), Wording("on the", "", *AWAY)],
    "home": [
        Wording("", r"WIN|LOSS|defeat|court|FG", *AT_HOME),
        Wording("front of (?:their|its)", "crowd|fans", *AT_HOME),
        Wording("at", "", *AT_HOME),
    ],
    "P": [Wording(r"(?:game|were|playing|played) without", "", "named", "ROLE", "did not play")],
    "T": [
        Wording(
            r"(?<=the )(?:host|hometown|home)|(?<=[T#] )(?:@|at)|travel\w+ to",
            "",
            "named",
            "VENUE",
            "home",
        ),
        Wording(r"visiting|host(?:ed|s|ing) the", "", "named", "VENUE", "away"),
        Wording("in", r"[.,]|on|DAY", "named", "VENUE", "home"),
    ],
    "bounce": [Wording(r"(?:looks?|try|hopes?) to", "back", "team", "RESULT", "lost")],
    "track": [Wording(r"(?<=look to )get back on", "", "team", "RESULT", "lost")],
    "shooters": [Wording("superior|better", "", "team", "LEAD", "ahead", "FG_PCT")],
}


# ---- Finding where a text names an entity of its game, and where it states a number.
#
# This is string matching only. `read_sentences` takes the corpus's tokens, and serves the
# supervision of copying and the fact extractor. `outlines` builds on it for the fact checker, and
# takes text as it is typed. The word lists here are model-labelled.

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = dict(
    zip(f"{_SMALL} {_TENS}".split(), [*range(20), *range(20, 100, 10)], strict=True)
)
SPELLED = {str(number): word for word, number in NUMBER_WORDS.items()}

NICKNAMES = {
    "76ers": ["Sixers"],
    "Cavaliers": ["Cavs"],
    "Clippers": ["Clips", "LA", "Los Angeles"],
    "Grizzlies": ["Grizz"],
    "Lakers": ["LA"],
    "Mavericks": ["Mavs"],
    "Pelicans": ["Pels"],
    "Thunder": ["OKC"],
    "Timberwolves": ["Wolves", "T-Wolves"],
    "Trail Blazers": ["Blazers"],
    "Philadelphia": ["Philly"],
}
# After one of these, numbers are about other games. # stands for a number. "Next" and "past"
# need their noun: "was next with 16 points" and "cruised past the Nets" are about this game.
OTHER_GAMES = re.compile(
    r"averag\w*|previous|prior|(?:last|past|next) (?:#|few|couple|several|up|time|\w+day"
    r"|(?:game|contest|outing|matchup|meeting|night|week|month|season|year)s?)"
)
LONGEST_NAME = 6  # tokens


@dataclass
class Mention:
    """The tokens that name one entity."""

    start: int
    end: int  # excluded
    rows: list[int]  # indices into game.entities; more than one if the text leaves it open
    parts: list[tuple[int, int, str]]  # (start, end, column); the column is "" for a nickname


@dataclass
class Sentence:
    """The tokens of one sentence, and the names and numbers among them."""

    span: range
    mentions: list[Mention]
    numbers: dict[int, int]  # token position -> value


@lru_cache(maxsize=65536)
def fold(name: str) -> str:
    """Letters and digits only, unaccented and uncased: "C.J." is "CJ", "Dončić" is "Doncic"."""
    return "".join(c for c in unicodedata.normalize("NFKD", name) if c.isalnum()).casefold()


def number_at(tokens: list[str], i: int) -> int | None:
    """The integer that token i states. The 3 of "three - point" names a shot, and is none."""
    token = tokens[i]
    value = int(token) if token.isdecimal() and len(token) < 10 else NUMBER_WORDS.get(token.lower())
    if value == 3 and re.match(
        r"(- )?(point|pointers?|pt)\b", " ".join(tokens[i + 1 : i + 3]), re.I
    ):
        return None
    return value


def type_of(entity: Entity, column: str) -> str:
    """The field's name for a column: PLAYER-PTS, TEAM-PTS."""
    return column if entity.is_team else f"PLAYER-{column}"


def own_units(game: Game) -> dict[str, str]:
    """Noun -> column, for a table of another sport: a column GOALS is read from "2 goals"."""
    columns = (c for c in game.players[0].cells if c.isalpha() and c.endswith("S") and c != "PTS")
    return {noun.lower(): column for column in columns for noun in (column, column[:-1])}


def read_sentences(game: Game, tokens: list[str]) -> list[Sentence]:
    """Each sentence of a text about `game`, with its mentions and its numbers."""
    mentions = {mention.start: mention for mention in find_mentions(game, tokens)}
    return [
        Sentence(
            span,
            [mentions[i] for i in span if i in mentions],
            {i: value for i in span if (value := number_at(tokens, i)) is not None},
        )
        for span in sentences(tokens)
    ]


def _spellings(entity: Entity) -> dict[str, str]:
    """Each way to name an entity, with the column that holds it, or "" if none does."""
    held = {entity.cells[c]: c for c in NAME_COLUMNS if entity.cells.get(c, MISSING) != MISSING}
    if entity.is_team:
        others = [nickname for value in held for nickname in NICKNAMES.get(value, [])]
    else:  # "James Michael McAdoo" has "Michael" for SECOND_NAME
        others = [w for w in entity.name.split() if len(w) > 3]
    return dict.fromkeys(others, "") | held


def find_mentions(game: Game, tokens: list[str]) -> list[Mention]:
    names: dict[str, dict[int, str]] = {}  # folded spelling -> row -> column
    for row, entity in enumerate(game.entities):
        for spelling, column in _spellings(entity).items():
            names.setdefault(fold(spelling), {})[row] = column
        names.setdefault(fold(entity.name), {}).setdefault(row, "")  # "LeBron_James"
    cased = any(token[0].isupper() for token in tokens)

    # Pieces of names that stand together and fit one entity are one mention: "Al" + "Horford".
    runs: list[list[tuple[int, int, dict[int, str]]]] = []
    fitting: list[set[int]] = []  # for each run, the rows that all its pieces fit
    for start, end, key in _pieces(tokens, names, cased, {fold(e.name) for e in game.entities}):
        if runs and runs[-1][-1][1] == start and fitting[-1] & names[key].keys():
            runs[-1].append((start, end, names[key]))
            fitting[-1] &= names[key].keys()
        else:
            runs.append([(start, end, names[key])])
            fitting.append(set(names[key]))

    mentions: list[Mention] = []
    latest: dict[int, int] = {}  # row -> where it was last named beyond doubt
    for run, rows in zip(runs, map(sorted, fitting), strict=True):
        start, end = run[0][0], run[-1][1]
        if len(run) == 1:
            rows = _plausible(game, tokens, start, end, run[0][2])
        if len(rows) > 1 and latest.keys() & rows:  # "Morris" is the Morris named most recently
            rows = [max(rows, key=lambda row: latest.get(row, -1))]
        if len(rows) == 1:
            latest[rows[0]] = start
        if rows:
            mentions.append(Mention(start, end, rows, [(s, e, c[rows[0]]) for s, e, c in run]))
    return mentions


def _pieces(
    tokens: list[str], names: dict[str, dict[int, str]], cased: bool, full_names: set[str]
) -> list[tuple[int, int, str]]:
    """(start, end, folded spelling) of each piece of a name, such as "Trail Blazers"."""
    pieces, free, listed = [], 0, " ".join(["", *names])
    for start, token in enumerate(tokens):
        if (
            (cased and token[0].islower())
            or start < free
            or not fold(token)
            or token in ("Jr", "Jr.")
        ):
            continue  # "magic" and "love" are words, and "Jr." is not J.R. Smith
        key, found = "", []
        for end, word in enumerate(tokens[start : start + LONGEST_NAME], start + 1):
            if not fold(word) and word not in (".", "-"):
                break
            key += fold(word)
            if f" {key}" not in listed:  # no name starts so
                break
            # The full stop of "C.J ." belongs to the name.
            if key in names and (fold(word) or "." in tokens[end - 2]):
                found.append((start, end, key))
        if found:  # the longest, but a full name in its parts where it has them
            pieces.append(([p for p in found if p[2] not in full_names] or found)[-1])
            free = pieces[-1][1]
    return pieces


def _plausible(
    game: Game, tokens: list[str], start: int, end: int, columns: dict[int, str]
) -> list[int]:
    """Whom half a name can mean. "Kevin Garnett" is not the Kevin Love of the table."""
    before = tokens[start - 1] if start > 1 and tokens[start - 2] != "." else ""
    after = tokens[end] if end < len(tokens) else ""
    rows = []
    for row, column in columns.items():
        entity = game.entities[row]
        if column == "FIRST_NAME" and after[:1].isupper() and " " in entity.name:
            continue
        # Another first name with the same initial is usually a short form: Lou for Louis.
        if column == "SECOND_NAME" and before[:1].isupper() and before[0] != entity.name[0]:
            continue
        rows.append(row)
    # Alone, "James" is a surname if it can be, and "Orlando" is the team.
    return [row for row in rows if columns[row] != "FIRST_NAME"] or rows


# ---- From typed text to tokens

Token = tuple[str, int]  # its text, and the number of the whitespace token that it is part of
MARKUP = re.compile(r"(?<=\])\([^()]*\)|</?\w+/?>|\d\ufe0f?\u20e3|(?<![^\W_])_+|_+(?![^\W_])")
GLUED = re.compile(r"\b(?!3p(?:ts?)?\b)(\d+)(pts?|rebs?|asts?|stls?|blks?|mins?|[pra])\b", re.I)
RUNS_ON = re.compile(r"\s*(?:\*\*)?(?!1?\d[.)] )[\w(](?![^:]{0,30}:)")  # not a bullet, nor a label
# A title has none of these: a long word in lower case, a full stop, a statistic, a bullet.
PROSE = r"\s[a-z]{4}|\.$|\d.*\b(?i:pts|reb|ast|points)\b|^\W*[-\u2022]"
DATELINE = re.compile(
    r"\*{0,2}[A-Z][A-Z ]{3,20}\*{0,2} ?(?:\(\w+\)\W{0,3})?[-\u2013\u2014]+\W{0,5}[A-Z]"
)
INITIALS = {"p": "pts", "r": "reb", "a": "ast"}
MARKS = {"\u2014": ":", "\u2022": ",", "\u00b7": ",", "&": "and", "=": ":", "\u2192": ":"}
SHORTENED = re.compile(r"[A-Z]|def|No|Jan|Feb|Mar|Apr|Oct|Nov|Dec")  # no sentence ends with one
HEADERS = {"1": "q1", "2": "q2", "3": "q3", "4": "q4", "1st": "q1", "2nd": "q2", "3rd": "q3"}
HEADERS |= {"4th": "q4", "TO": "tov"} | dict.fromkeys(["T", "F", "Total", "Final", "Score"], "pts")


@lru_cache(maxsize=65536)
def split_word(word: str) -> tuple[str, ...]:
    """The tokens of one whitespace token, without its Markdown and emoji."""
    word = re.sub(r"(?<=\d)\u2014(?=\d)", "-", MARKUP.sub(" ", word))
    word = re.sub(r"\.{3,}|\u2026", " : ", word)  # a row of dots leads from a name to its number
    word = GLUED.sub(lambda m: f"{m[1]} {INITIALS.get(m[2].lower(), m[2])}", word)
    found = (MARKS.get(match[0], match[0]) for match in scan(word + " "))
    return tuple(t for t in found if t in ".,;:!?()-/%|'@+" or any(map(str.isalnum, t)))


def table_row(cells: list[list[Token]], header: list[list[Token]]) -> list[Token]:
    """A row as a sentence: "Lowry | 24 | 8" under "Player | PTS | AST" is "Lowry: 24 PTS, 8 AST".

    A title that may be a name, as over "Rebounds | 42 | 38", goes before its number.
    """
    tokens = cells[0].copy()
    titles = [*[[]] * len(cells), *header][-len(cells) :]  # the first title may be blank
    for i, (cell, title) in enumerate(zip(cells[1:], titles[1:], strict=True)):
        place = cell[0][1]
        numeric = any(word[0].isdigit() or word[-1].isdigit() for word, _ in cell)
        label = [(HEADERS.get(word, word), place) for word, _ in title if numeric]
        is_name = label and label[0][0].lower() not in SYMBOLS
        tokens.append((":" if header and i == 0 else ",", place))
        tokens += [*label, ("'s", place), *cell] if is_name else cell + label
    return tokens


def split_line(line: str, first: int) -> list[list[Token]]:
    """The cells of a line whose first whitespace token has this number. Prose has one cell."""
    columns = re.split(r"\t|  +", line.strip())  # aligned columns make a table, as bars do
    aligned = len(columns) > 2 and not re.search(r"[.!?]\s|\|", line)
    cells = []
    for words in map(str.split, columns if aligned else [line]):
        tokens = [(t, place) for place, word in enumerate(words, first) for t in split_word(word)]
        runs = groupby(tokens, key=lambda token: token[0] == "|")
        cells += [list(run) for is_bar, run in runs if not is_bar] if "|" in line else [tokens]
        first += len(words)
    return [cell for cell in cells if cell]


def blocks(text: str) -> Iterator[tuple[list[Token], bool]]:
    """The tokens of each paragraph, bullet, table row and heading, and whether it is a heading."""
    lines, first = text.splitlines(), 0
    block: list[Token] = []
    header: list[list[Token]] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        cells, bare = split_line(line, first), line.strip("*_ ")
        first += len(line.split())
        if not cells or not any(map(str.isalnum, line)):  # a blank line, or a table's rule
            header = header if bare else []
            continue
        if (
            len(cells) > 1
            and following
            and not header
            and not re.search(r"\d\d(?!ers)|\d \w", line)
        ):
            header = cells
            continue
        header = header if len(cells) > 1 else []
        numbered = not block and re.match(r"\W{0,9}1?\d[.)]\s", line)  # an item of a list
        prominent = line is lines[0] or line.endswith("**") or not re.search(r"\d", line)
        title = prominent and len(lines) > 1 and len(bare) < 120 and not re.search(PROSE, bare)
        heading = bool(re.match(r"\s*#+\s", line) or (not block and (title or bare[-1] == ":")))
        tokens = table_row(cells, header)[2 if numbered else 0 :]
        if not block and len(line) > 55 and DATELINE.match(line):
            # "TORONTO (AP) - " says where the game was played, and is not the story's subject.
            end = next((i for i, (word, _) in enumerate(tokens) if word in "(:-"), 0)
            if end and all(tokens[end - 1][0].title() not in name for *_, name in TEAMS):
                yield [("in", tokens[0][1]), *tokens[:end]], True
                tokens = tokens[end:]
        block += tokens
        # A sentence runs on to the next line if the text was wrapped to a width.
        wrapped = following.lstrip()[:1].islower() or (len(line) > 55 and RUNS_ON.match(following))
        if heading or len(cells) > 1 or not wrapped:
            yield block, heading
            block = []
    yield block, False


def tidy(
    block: list[Token], heading: bool, aliases: dict[str, str], names: set[str]
) -> list[Token]:
    """Spell names as the table does, and take the capitals from words that are not in `names`."""
    words = ["", *[word for word, _ in block], ""]
    tokens: list[Token] = []
    for token, before, word, after in zip(block, words, words[1:], words[2:], strict=False):
        if not word[0].isupper():
            if word != "." or not (SHORTENED.fullmatch(before) or after in (",", ")")):
                tokens.append(token)
            continue
        minutes = word == "MIN" and (before[-1:].isdigit() or after == ":")
        if word in aliases and not minutes:
            word = aliases[word]
        elif word == "TO" and (before.isdigit() or not heading):
            word = "tov"
        elif word == "Jr." and after.istitle() and not heading:
            word = "Jr ."  # its point ends the sentence too
        elif word in TITLES or heading or (word.isupper() and word.lower() in SYMBOLS):
            word = word if fold(word) in names or word.title() in NAME_WORDS else word.lower()
        tokens += [(part, token[1]) for part in word.split()]
    return [*tokens, (".", tokens[-1][1])] if tokens and tokens[-1][0] != "." else tokens


# ---- From tokens to outlines

TEAMS = [[part.replace("_", " ") for part in team.split()] for team in LEAGUE.split(", ")]
OTHER_TEAMS = {name for _, *names in TEAMS for name in (*names, " ".join(names))}
OTHER_TEAMS |= {name for names in NICKNAMES.values() for name in names}
ALIASES = {short: name for short, _, name in TEAMS} | SHORT_NAMES
NAME_WORDS = {word for name in OTHER_TEAMS for word in name.split()}
PHRASES = {phrase: symbol for symbol, phrases in TERMS.items() for phrase in phrases.split()}
PREFIXES = {start for phrase in PHRASES for start in accumulate(re.split("(?=_)", phrase))}
SYMBOLS = {start for start in PREFIXES if "_" not in start}  # the words that can start a term
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh".split()
NUMERALS = {*NUMBER_WORDS, *ORDINALS, "a", "an", "no"}
SUFFIXES = ("jr", "jr.", "sr.", "ii", "iii")
BREAK = r"[.,;]|(?:and|but|before) "  # "led after one," means one quarter
ONE = re.compile(
    r"(steal|block|blocked shot|assist|rebound|turnover) "
    r"(?:\W|(?:and|in|as|over|across|to|off|on|for|while) )"
)


@dataclass(slots=True, eq=False)
class Unit:
    """What one symbol of an outline stands for."""

    start: int  # whitespace tokens
    end: int  # excluded
    words: str = ""
    number: float = 0
    rows: tuple[int, ...] = ()  # whom a name may mean; nobody, if he is not in the game


@cache
def compiled(pattern: str, ending: str = "(?= )") -> re.Pattern[str]:
    """A pattern that fits whole symbols only."""
    return re.compile(f" (?:{pattern}){ending}")


@cache
def either(*patterns: str) -> str:
    """One pattern for several. The empty group after each shows which of them fitted."""
    return "|".join(f"(?:{pattern})()" for pattern in patterns)


class Outline:
    """A sentence as the symbols of `check_phrases`, with a full stop at each end."""

    def __init__(self, symbols: list[str], units: list[Unit], heading: bool) -> None:
        self.symbols, self.units, self.heading = symbols, units, heading
        self.text = f" {' '.join(symbols)} "
        self.offsets = [0, *accumulate([len(symbol) + 1 for symbol in symbols])]

    def after(self, i: int, pattern: str) -> int:
        """How many symbols just after symbol i fit the pattern; 0 if they do not."""
        match = compiled(pattern).match(self.text, self.offsets[i + 1])
        return match[0].count(" ") if match else 0

    def before(self, i: int, pattern: str, reach: int = 6) -> int:
        """The same, for at most `reach` symbols just before it."""
        left = self.offsets[i - reach] if i > reach else 0
        match = compiled(pattern, "$").search(self.text, left, self.offsets[i])
        return match[0].count(" ") if match else 0

    def find(self, pattern: str, start: int = 0, end: int = 999) -> list[range]:
        """The symbols of each match between these two."""
        return list(map(self.span, self.matches(pattern, start, end)))

    def tag(self, table: dict[str, str], start: int = 0, end: int = 999) -> list[tuple[range, str]]:
        """The same for all the patterns of a table, each match with what the table says of it."""
        matches = self.matches(either(*table), start, end)
        return [(self.span(m), list(table.values())[(m.lastindex or 1) - 1]) for m in matches]

    def matches(self, pattern: str, start: int, end: int) -> Iterator[re.Match[str]]:
        left = self.offsets[start] if start > 0 else 0
        right = self.offsets[end] + 1 if end < len(self.offsets) else len(self.text)
        return compiled(pattern).finditer(self.text, left, right)

    def span(self, match: re.Match[str]) -> range:
        first = self.text.count(" ", 0, match.start())
        return range(first, first + match[0].count(" "))


def is_number(word: str) -> bool:
    return word.isdecimal() or word in NUMBER_WORDS


def number(words: list[str], i: int) -> tuple[str, int, float] | None:
    """(symbol, tokens, value) of 7, "seven", "twenty-one", 45.5, "a steal", "a pair of", "17th"."""
    word = words[i]
    if word.isdecimal() and len(word) < 4 and word != "3":
        return "#", 1, int(word)
    if word not in NUMERALS and word.isalpha():
        return None
    ahead = " ".join(words[i + 1 : i + 4]) + " "
    if word in ("a", "an", "no"):
        if amount := re.match(r"(pair|couple) of (?=[a-z])|dozen ", ahead):
            return "#", 1 + amount[0].count(" "), 2 if amount[1] else 12
        none = word == "no" and re.match(r"(steal|block|assist|rebound|turnover)s ", ahead)
        return ("#", 1, word != "no") if none or ONE.match(ahead) else None
    if word in ("three", "3") and words[i - 1] == "from" and not re.match(r"\W*(of|to|po)", ahead):
        return "FG3", 1, 3
    if word in ("one", "three") and words[i - 1] in ("after", "through") and re.match(BREAK, ahead):
        return f"Q{NUMBER_WORDS[word]}", 1, 0
    if word in NUMBER_WORDS:
        units = re.match(r"(?:- )?([a-z]+) ", ahead) if word.endswith("ty") else None
        if units and 0 < NUMBER_WORDS.get(units[1], 0) < 10:
            return "#", 1 + units[0].count(" "), NUMBER_WORDS[word] + NUMBER_WORDS[units[1]]
        return "#", 1, NUMBER_WORDS[word]
    if word in ORDINALS or re.fullmatch(r"[0-9]{1,9}(st|nd|rd|th)", word):
        value = ORDINALS.index(word) + 1 if word in ORDINALS else int(word[:-2])
        alone = re.match(r"[.,:;)]|(and|to|alone|before|with|when|where|but|as|by) ", ahead)
        return f"Q{value}" if value < 5 and words[i - 1] == "the" and alone else "NTH", 1, value
    if re.fullmatch(r"(19|20)[0-9][0-9]", word):
        return "YEAR", 1, int(word)
    if re.fullmatch(r"[0-9,]{0,12}([.:][0-9]{1,9})?", word) and word[-1].isdigit():
        return "#", 1, float(word.replace(",", "").partition(":")[0] or 0)
    return None


def term(words: list[str], i: int) -> tuple[str, int, float] | None:
    """The same for the longest of the TERMS that starts at token i."""
    found, phrase = None, words[i]
    for length, word in enumerate(words[i : i + 5], 1):
        phrase += "" if length == 1 or word == "-" else f"_{word}"
        if phrase not in PREFIXES:
            break
        if word != "-" and phrase in PHRASES:
            found = PHRASES[phrase], length, 0
    if found and found[0] == "FG3" and words[i + found[1]] in ("win", "victory", "loss", "lead"):
        return None  # the three of "a three-point win" is a number
    return found


def unknown_name(game: Game, tokens: list[str], i: int) -> tuple[str, int, tuple[int, ...]] | None:
    """(symbol, tokens, rows) of another team, a misspelt player or one who is not in the game."""
    for length in (3, 2, 1):
        if " ".join(tokens[i : i + length]) in OTHER_TEAMS:
            return "X", length, ()
    for length in (3, 2):
        name, verb = tokens[i : i + length], " ".join(tokens[i + length : i + length + 2])
        if not all(word[:1].isupper() and word.lower() not in SYMBOLS for word in name):
            continue
        place = {"the", "at", "in"}.intersection(tokens[max(0, i - 3) : i])
        if re.match(rf"(?:{DEEDS})(?: |$)", verb) and not place:
            rows = {fold(p.name): row for row, p in enumerate(game.players, 2)}
            close = get_close_matches(fold("".join(name)), rows, 1, 0.8)
            return "P", length, tuple(rows[name] for name in close)
    subject = tokens[i - 1] in ("while", "and", ",") and tokens[i + 1].endswith("ed")
    return ("N", 1, ()) if subject else None  # a nickname, perhaps


@lru_cache(maxsize=65536)
def is_plain(token: str, following: str) -> bool:
    """Whether a token stands for itself. Most do, and this spares them the tests below."""
    starts = token in SYMBOLS and (following == "-" or f"{token}_{following}" in PREFIXES)
    special = starts or token in PHRASES or token in NUMERALS or {token, following} & {*SUFFIXES}
    return ((token.islower() and token.isalpha()) or token in "(),.") and not special


def symbol_at(
    game: Game, tokens: list[str], words: list[str], i: int, mentions: dict[int, Mention]
) -> tuple[str, int, float, tuple[int, ...]]:
    """(symbol, tokens, value, rows) of what starts at token i. The symbol is "" for nothing."""
    word = words[i]
    if mention := mentions.get(i):
        length = mention.end - mention.start
        if " ".join(tokens[i : i + length + 1]) in OTHER_TEAMS:  # the other Los Angeles
            return "X", length + 1, 0, ()
        return "T" if mention.rows[0] < 2 else "P", length, 0, tuple(mention.rows)
    if word == "-":
        pair = is_number(words[i - 1]) and is_number(words[i + 1])
        return "-" if pair else "", 1, 0, ()
    if word in SUFFIXES or (word == "," and words[i + 1] in SUFFIXES):
        return "", 1, 0, ()
    if tokens[i][0].isupper() or word == "76ers":
        if i + 1 in mentions and len(word) == 1 and word != "a":  # an initial
            return "", 1, 0, ()
        if i + 1 not in mentions and (name := unknown_name(game, tokens, i)):
            return name[0], name[1], 0, name[2]
    found = (word in SYMBOLS and term(words, i)) or number(words, i)
    return (*found, ()) if found else (word, 1, 0, ())


def outline(
    game: Game, block: list[Token], mentions: dict[int, Mention], nouns: dict[str, str]
) -> tuple[list[str], list[Unit]]:
    """The symbols of one sentence's tokens. `mentions` are keyed by where they start in it."""
    tokens = [word for word, _ in block] + ["."]
    words = [token.lower() for token in tokens]
    symbols, units, free = ["."], [Unit(block[0][1], block[0][1] + 1)], 0
    for i, (token, place) in enumerate(block):
        if i < free:
            continue
        if token in nouns:
            symbols.append("OWN")
            units.append(Unit(place, place + 1, nouns[token]))
        elif is_plain(token, words[i + 1]) and i not in mentions:
            symbols.append(token)
            units.append(Unit(place, place + 1, token))
        else:
            symbol, length, value, rows = symbol_at(game, tokens, words, i, mentions)
            free = min(i + length, len(block))
            if symbol:
                said = " ".join(tokens[i:free] if symbol in "PTX" else words[i:free])
                symbols.append(symbol)
                units.append(Unit(place, block[free - 1][1] + 1, said, value, rows))
    if len(symbols) == 1 or symbols[-1] not in ".!?":  # it was cut, at the limit of its length
        return [*symbols, "."], [*units, Unit(block[-1][1], block[-1][1] + 1)]
    return [*symbols[:-1], "."], units


def outlines(game: Game, text: str) -> Iterator[Outline]:
    """Each sentence of a text, typed or tokenised."""
    aliases, nouns = ALIASES.copy(), own_units(game)
    for team in game.teams:
        aliases[team.cells["TEAM-NAME"].removesuffix("s")] = team.cells["TEAM-NAME"]  # "a Hawk"
        if len(team.name.split()[0]) > 3:  # "NOR" is Northam
            aliases.setdefault(team.name[:3].upper(), team.name)
    names = {fold(word) for entity in game.entities for word in entity.name.split()}
    parts = [(tidy(block, heading, aliases, names), heading) for block, heading in blocks(text)]
    tokens = [token for block, _ in parts for token in block]
    headings = [heading for block, heading in parts for _ in block]
    words = [word for word, _ in tokens]
    found = {mention.start: mention for mention in find_mentions(game, words)}
    for span in sentences(words):
        mentions = {i - span.start: found[i] for i in span if i in found}
        if any(words[i][-1].isalnum() for i in span):
            symbols, units = outline(game, tokens[span.start : span.stop], mentions, nouns)
            yield Outline(symbols, units, headings[span.start])
