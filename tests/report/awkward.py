"""Text from the data that must stay text, or stay out."""

MARKUP = "<img src=x>&"
FORMULA = "=SUM(1+1)"
MATH = r"cost $\nosuch{ in $"
RARE_LEVEL = "Roe suite"
