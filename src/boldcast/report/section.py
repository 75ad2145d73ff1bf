"""A part of the report. Its blocks are sentences, tables, pictures and smaller sections."""

from dataclasses import dataclass, field

from boldcast.report.figures import Picture
from boldcast.report.tables import Table


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)
    folded: bool = False

    def pictures(self) -> list[Picture]:
        inner = [p for block in self.blocks if isinstance(block, Section) for p in block.pictures()]
        return [block for block in self.blocks if isinstance(block, Picture)] + inner


Block = str | Table | Picture | Section
