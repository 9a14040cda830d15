"""A folder's report.html, as a browser reads it."""

from html.parser import HTMLParser

import numpy as np
from runs import PAGE


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.elements = []  # each is [tag, attributes, the text up to the next tag]
        self.source = (folder / PAGE).read_text()
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.elements.append([tag, dict(attributes), ""])

    def handle_data(self, data):
        if self.elements:
            self.elements[-1][2] += data

    def texts(self, tag):
        return [text.strip() for name, _, text in self.elements if name == tag]

    def values(self, attribute):
        return [given[attribute] for _, given, _ in self.elements if attribute in given]

    def matrix(self):
        cells = [text for tag, given, text in self.elements if tag == "td" and "style" in given]
        return np.array([int(text.strip() or 0) for text in cells])
