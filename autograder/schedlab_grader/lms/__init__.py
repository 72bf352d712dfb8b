"""Files that go to and from a learning platform: rosters and exported marks."""
