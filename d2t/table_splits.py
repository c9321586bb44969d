"""From a data set's name or path to its training, validation and test games."""

import hashlib
import tarfile
from pathlib import Path, PurePosixPath

from d2t.download import Download, data_folder
from d2t.files import UserError, check_size, decode, read_text
from d2t.splitting import SPLIT_NAMES, SPLITS, Dataset, divide
from d2t.table_games import Game, parse_games
from d2t.table_toy import toy_split

ROTOWIRE = Download(
    "https://raw.githubusercontent.com/harvardnlp/boxscore-data/"
    "1d9c8873b43c90200a285d8e135c19d88c603320/rotowire.tar.bz2",
    "695f3be8269528b5b401836ff091203872185846",
)


class Splits(Dataset[Game]):
    """Games are slow to parse, so a split stays as text until it is first asked for."""

    def __init__(self, source: str, files: dict[str, tuple[str, str]], seed: int = 0) -> None:
        """files: a split, or "all" for a lone file that `seed` splits -> (its name, its text)."""
        super().__init__(source, {})
        self.files, self.seed = files, seed

    def __contains__(self, split: str) -> bool:
        return split in self.files or "all" in self.files

    def __getitem__(self, split: str) -> list[Game]:
        if split in self and split not in self.splits:
            name, text = self.files.get(split) or self.files["all"]
            games = parse_games(text, name)
            lone = split not in self.files
            self.splits |= divide(games, identity, self.seed, name) if lone else {split: games}
        return super().__getitem__(split)

    def content(self, splits: tuple[str, ...]) -> bytes:
        texts = (self.files[split][1] for split in ("all", *splits) if split in self.files)
        seed = str(self.seed).encode() if "all" in self.files else b""
        return seed + b"".join(hashlib.sha256(text.encode()).digest() for text in texts)


def identity(game: Game) -> tuple[object, ...]:
    """What two entries share when they describe the same game."""
    return game.day, *((t.cells["TEAM-NAME"], t.cells.get("TEAM-PTS")) for t in game.teams)


def open_splits(data: str, encoding: str = "utf-8", seed: int = 0) -> Splits:
    """`data` is toy, rotowire, a folder of splits, a tar archive of one, or one file of games."""
    if data in ("toy", "toy-league"):
        return Splits(data, {s: (f"toy {s}", toy_split(s, data == "toy-league")) for s in SPLITS})
    path = Path(data)
    if data == "rotowire":
        path = data_folder() / "rotowire"
        path = path if path.is_dir() else ROTOWIRE.fetch()
    elif not path.exists():
        raise UserError(f"{data}: no such file or folder; give toy, rotowire or a path")
    source = data if data == "rotowire" else str(path.resolve())

    if path.is_dir():
        found = [
            (str(p), read_text(p, encoding)) for p in sorted(path.iterdir()) if split_of(p.name)
        ]
    elif {".tar", ".tgz", ".tbz2"} & {suffix.lower() for suffix in path.suffixes}:
        found = read_archive(path, encoding)
    else:
        return Splits(source, {"all": (data, read_text(path, encoding))}, seed)

    files: dict[str, tuple[str, str]] = {}
    for name, text in found:
        split = split_of(Path(name).name)
        if split in files:
            raise UserError(f"{files[split][0]} and {name} are both the {split} split; move one")
        files[split] = name, text
    if not files:
        raise UserError(f"{path}: holds no train.json, valid.json or test.json; see docs/data.md")
    return Splits(source, files)


def split_of(file_name: str) -> str:
    """The split that a file of this name holds, or "" if none."""
    stem, _, suffix = file_name.lower().partition(".")
    return SPLIT_NAMES.get(stem, "") if suffix in ("json", "jsonl") else ""


def read_archive(path: Path, encoding: str) -> list[tuple[str, str]]:
    """The splits in a tar archive. They are read in memory; nothing is unpacked to disk."""
    found, size = [], 0
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                inside, size = PurePosixPath(member.name), size + member.size
                if inside.is_absolute() or ".." in inside.parts:
                    raise UserError(f"{path}: {member.name} points outside the archive; repack it")
                check_size(size, f"{path}, unpacked")
                if (
                    member.isfile()
                    and split_of(inside.name)
                    and (file := archive.extractfile(member))
                ):
                    name = f"{path}/{inside}"
                    found.append((name, decode(file.read(), name, encoding)))
    except (tarfile.TarError, EOFError, OSError):
        raise UserError(f"{path}: not a whole tar archive; fetch it again") from None
    return found
