"""What a report says of packs and their attacks."""

from registry.report.shape.common import Part


class AttackDetail(Part):
    technique: str
    category: str
    severity: str


class PackSummary(Part):
    content_hash: str
