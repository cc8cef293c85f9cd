"""What a report says, as blocks that any renderer can show."""
