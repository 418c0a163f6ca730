"""Makes data/, with a week's click log and items to rank. The data is made up: a formula and random numbers."""
import csv
import math
import random
from pathlib import Path

DATA = Path(__file__).resolve().parent / "data"
USERS, ITEMS, GENRES, ROWS_A_DAY = range(10_000, 11_000), range(500, 700), 4, 15_000
DEVICES = {"phone": 0.3, "tablet": 0.0, "desktop": -0.3}  # what each adds to the logit of a click
WEIGHT_OF_NO_CLICK = 3  # the log keeps every click, and one in this many of the other impressions


def click_probability(user: int, item: int, device: str, position: int) -> float:
    """Each user likes one genre of items. Neither is in the log, so a model must learn them from the ids."""
    liked = user % GENRES == item % GENRES
    return 1 / (1 + math.exp(3 - 3 * liked - DEVICES[device] + position / 10))


def day(draw: random.Random) -> list[list[object]]:
    rows: list[list[object]] = []
    while len(rows) < ROWS_A_DAY:
        impression = draw.choice(USERS), draw.choice(ITEMS), draw.choice(list(DEVICES)), draw.randint(1, 10)
        if draw.random() < click_probability(*impression):
            rows.append([*impression, 1, 1])
        elif draw.randrange(WEIGHT_OF_NO_CLICK) == 0:
            rows.append([*impression, WEIGHT_OF_NO_CLICK, 0])
    return rows


def write(name: str, header: list[str], rows: list[list[object]]) -> None:
    with open(DATA / name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def main() -> None:
    DATA.mkdir(exist_ok=True)
    draw, inputs = random.Random(1), ["user", "item", "device", "position"]
    for number in range(1, 8):
        write(f"day-{number}.csv", [*inputs, "weight", "click"], day(draw))
    write("candidates.csv", inputs, [[USERS[0], item, "phone", 1] for item in ITEMS])


if __name__ == "__main__":
    main()
