"""Files that go to and from a learning platform: rosters, work, feedback and marks."""
