"""Makes deliveries.csv and new.csv. The data is made up: a formula and random numbers, with no real parcel in it."""
import csv
import random
from pathlib import Path

HERE = Path(__file__).resolve().parent
COLUMNS = ["parcel", "distance_km", "weight_kg", "service", "weather", "depot", "stops_before", "outcome"]

# What each value adds to the risk of being late.
SERVICES = {"express": -2.0, "standard": 0.0, "economy": 1.5}
WEATHER = {"clear": -0.5, "rain": 0.5, "snow": 3.0}
DEPOTS = {"North": 0.0, "Harbour, east gate": 1.0, "Airport": -0.5}


def parcel(number: int, draw: random.Random) -> list[object]:
    distance, weight, stops = draw.uniform(2, 400), draw.lognormvariate(1, 0.8), draw.randrange(40)
    service, depot = draw.choice(list(SERVICES)), draw.choice(list(DEPOTS))
    weather, = draw.choices(list(WEATHER), [6, 3, 1])
    risk = distance / 70 + stops / 10 + SERVICES[service] + WEATHER[weather] + DEPOTS[depot] + draw.gauss(0, 0.8)
    return [f"P{number:04}", f"{distance:.1f}", "" if draw.random() < 0.08 else f"{weight:.2f}", service,
            "" if draw.random() < 0.04 else weather, depot, "NA" if draw.random() < 0.03 else stops,
            "late" if risk > 6 else "on time"]


def write(name: str, rows: list[list[object]]) -> None:
    with open(HERE / name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def main() -> None:
    draw = random.Random(1)
    write("deliveries.csv", [list(COLUMNS), *(parcel(number, draw) for number in range(1, 501))])
    write("new.csv", [list(COLUMNS[:-1]), *(parcel(number, draw)[:-1] for number in range(501, 509))])


if __name__ == "__main__":
    main()
