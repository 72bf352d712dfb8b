"""The `start`, `labs`, `check` and `teach` commands, added to `schedlab` by entry point."""

import sys

# jsonschema tries this optional parser of web addresses, which no notebook's schema uses. To
# import it takes two seconds, and None makes the import fail at once.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
