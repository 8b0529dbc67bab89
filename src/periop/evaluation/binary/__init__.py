"""How well the risks of a yes-or-no outcome did."""
