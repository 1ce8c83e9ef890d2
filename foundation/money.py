"""Amounts are whole picodollars: a price per million tokens with six decimals is exact for a single token."""

from decimal import ROUND_CEILING, Decimal

PER_USD = 10**12
MAX_USD = 1_000_000


def from_usd(usd: Decimal | int) -> int:
    return int((Decimal(usd) * PER_USD).to_integral_value(ROUND_CEILING))


def usd_text(amount: int) -> str:
    """The exact amount as a decimal string with at least two decimals."""
    dollars, fraction = divmod(amount, PER_USD)
    return f"{dollars}.{f'{fraction:012d}'.rstrip('0'):0<2}"


def dollars(amount: int) -> str:
    """For people: cents, or four decimals for an amount that cents would hide."""
    usd = Decimal(amount) / PER_USD
    if 0 < usd < Decimal("0.0001"):
        return "<$0.0001"
    return f"${usd:.4f}" if usd < Decimal("0.1") and usd != round(usd, 2) else f"${usd:,.2f}"
