"""A table whose names and labels mean something in Markdown, HTML or a shell."""

from tests.samples import flats

NAMES = {
    "area": "<img src=x> | *area*",
    "rooms": "it's $HOME `rooms`",
    "heating": "[heat](http://example.invalid) @you :smile:",
}


def awkward():
    X, y = flats(200)
    X = X.assign(heating=X.heating.astype(object).map("{} 'a' $(b) ```".format), empty=None)
    return X.rename(columns=NAMES), y.rename("__price__ <b>")
