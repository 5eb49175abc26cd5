"""What a path says of a file: that it is a test, or no code at all."""

import re

TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|spec|testdata)/|(^|/)(con)?test[_s.]|[._](test|spec)\.|Tests?\.\w+$"
)
NOT_CODE = re.compile(
    r"(\.(md|mdx|rst|txt|adoc|png|jpe?g|gif|svg|ico|webp|pdf|log|example)|/)$"
    r"|(^|/)(LICEN[CS]E|README|CHANGELOG|CHANGES|NOTICE|AUTHORS|CODEOWNERS|\.gitignore"
    r"|\.gitattributes|\.editorconfig)$"
)
