"""Options and results of the plugins that go to the members themselves."""
