"""A table whose three classes show in a number, a date, a text and a vector."""

NOTES = {
    "billing": "my invoice from the café is wrong again",
    "delivery": "the parcel never came to our door",
    "login": "I cannot sign in with my password",
}


def tickets(numbers=range(90)):
    rows = []
    for number in numbers:
        side = number % 3
        label = list(NOTES)[side]
        rows.append(
            {
                "amount": 10 * side + number % 7 + 0.5,
                "opened": f"2025-{1 + 4 * side:02}-{1 + number % 28:02}T09:30:00",
                "note": f"{NOTES[label]}, ticket {number}",
                "embedding": [side + number % 5 / 10, 1 - side, 0.5],
                "label": label,
            }
        )
    return rows


NEW_TICKETS = [
    {name: value for name, value in row.items() if name != "label"}
    for row in tickets(range(100, 104))
]
NEW_TICKETS[-1]["amount"] = None
