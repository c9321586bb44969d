"""The words and phrases that the fact checker knows. The lists are model-labelled.

A sentence is first reduced to an outline, in which all the ways to say one thing are one symbol:

    Kyle Lowry poured in 24 points (7-9 from the floor).   ->   . P poured in # PTS ( # - # FG ) .

P is a player, T a team of this game, X another team, # a number and NTH an ordinal. The other
symbols are the keys of TERMS. Hyphens are dropped, except between numbers. Each pattern below is
a regular expression over whole symbols.
"""

from typing import NamedTuple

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
