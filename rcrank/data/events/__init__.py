"""From an event log and a catalogue to ranking data, with every feature as of its own time."""
