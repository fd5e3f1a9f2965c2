import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubewright.model.images import Image

DIGEST = "sha256:" + "ab" * 32


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("nginx", ("docker.io", "library/nginx", None, None)),
        ("nginx:1.27", ("docker.io", "library/nginx", "1.27", None)),
        ("shop/web", ("docker.io", "shop/web", None, None)),
        ("index.docker.io/nginx", ("docker.io", "library/nginx", None, None)),
        ("localhost/web", ("localhost", "web", None, None)),
        ("localhost:5000", ("docker.io", "library/localhost", "5000", None)),
        ("example.com", ("docker.io", "library/example.com", None, None)),
        ("registry:5000/a/b", ("registry:5000", "a/b", None, None)),
        ("Registry/web", ("registry", "web", None, None)),
        ("[::1]:5000/web:v", ("[::1]:5000", "web", "v", None)),
        ("registry.example.com.example.org/web", ("registry.example.com.example.org", "web", None, None)),
        ("shop/registry.example.com/web", ("docker.io", "shop/registry.example.com/web", None, None)),
        (f"example.com/a__b--c:1@{DIGEST}", ("example.com", "a__b--c", "1", DIGEST)),
    ],
)
def test_parts(text, parts):
    image = Image.parse(text)
    assert (image.registry, image.repository, image.tag, image.digest) == parts
    assert str(image) == text


@pytest.mark.parametrize(
    "text",
    [
        *(
            "",
            "Web",
            "web:",
            "web@",
            ":1",
            "a//b",
            "a/",
            "a___b",
            "web:-1",
            "web:1:2",
            " web",
            "web\n",
            "wéb",
        ),
        *("https://example.com/web", "example.com@example.org/web", "web@sha256:abc", "ab" * 32),
        *("a" * 256, "web:" + "1" * 129, "a-" * 127 + "!", "a." * 120 + "-/web"),
    ],
)
def test_malformed_references_are_refused(text):
    with pytest.raises(ValueError, match="is not an image reference"):
        Image.parse(text)


def test_a_new_tag_drops_the_digest_that_would_override_it():
    pinned = Image.parse("web:1").with_digest(DIGEST)
    assert (str(pinned), str(pinned.with_tag("2"))) == (f"web:1@{DIGEST}", "web:2")


LABEL = "(?:[a-zA-Z0-9]|[a-zA-Z0-9][a-zA-Z0-9-]*[a-zA-Z0-9])"
PART = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
GRAMMAR = re.compile(
    rf"(?:(?:{LABEL}(?:\.{LABEL})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?/)?{PART}(?:/{PART})*"
    rf"(?::(?P<tag>\w[\w.-]*))?(?:@(?P<digest>{DIGEST}))?",
    re.ASCII,
)
PIECES = [*"aaabZ10///::..-_@ \n", "localhost", "example.com/", ":5000", "[::1]", f"@{DIGEST}"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.text(max_size=20))
def test_any_text_parses_by_the_grammar_or_is_refused(text):
    match = GRAMMAR.fullmatch(text)
    try:
        image = Image.parse(text)
    except ValueError:
        # The grammar alone takes `a_b.c/d` for a path, where runtimes see a malformed host.
        assert match is None or "_" in text.partition("/")[0]
        return
    assert match
    assert (str(image), image.tag, image.digest) == (text, match["tag"], match["digest"])
    spelt_out = Image(f"{image.registry}/{image.repository}")
    assert text.partition("/")[0].lower() == image.registry or image.registry == spelt_out.registry
