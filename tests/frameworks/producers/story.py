"""The one run that every framework makes: two calls at once, of which one fails, and then a third."""

SYSTEM = "You help guests."
USER = "Charge booking B7, s'il vous plaît"
# What the model says at each step, and the calls that it sends.
TURNS = [
    ("Looking it up.", [("c0", "find_booking", {"ref": "B7"}), ("c1", "check_card", {"card": "4242"})]),
    (None, [("c2", "charge", {"ref": "B7", "amount": 120.5, "receipt": True})]),
    ("Charged.", []),
]


def find_booking(ref: str) -> dict:
    """Find.

    Args:
        ref: Booking.
    """
    return {"total": 80.25, "open": True, "note": None}


def check_card(card: str) -> str:
    """Check.

    Args:
        card: Card.
    """
    raise RuntimeError("bank is down")


def charge(ref: str, amount: float, receipt: bool) -> str:
    """Charge.

    Args:
        ref: Booking.
        amount: Euros.
        receipt: Send one.
    """
    return "charged"


TOOLS = [find_booking, check_card, charge]
