"""Text from the data that must stay text, or stay out."""

import re
from html import unescape

import docx

MARKUP = "<img src=x>&"
FORMULA = "=SUM(1+1)"
MATH = r"cost $\nosuch{ in $"
RARE_LEVEL = "Roe suite"


def page_text(path):
    return unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", path.read_text(), flags=re.S))


def word_text(path):
    return " ".join(docx.Document(path).element.body.itertext())
