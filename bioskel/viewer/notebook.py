"""A recording's page, inline in a notebook."""

from dataclasses import dataclass
from html import escape
from io import BytesIO

from bioskel.data.recording import Recording
from bioskel.data.recovered import Recovered
from bioskel.viewer.page import write_html


@dataclass(frozen=True)
class InlinePage:
    html: str

    @classmethod
    def of(cls, recording: Recording, recovered: Recovered) -> "InlinePage":
        write_html(recording, recovered, buffer := BytesIO())
        return cls(buffer.getvalue().decode())

    def __repr__(self) -> str:
        return (
            f"InlinePage({len(self.html) // 1000} kB for a notebook; give `view` a path for a file)"
        )

    def _repr_html_(self) -> str:
        """The sandbox keeps the page's scripts and styles apart from the notebook's."""
        return (
            '<iframe title="bioskel" sandbox="allow-scripts" '
            f'style="width: 100%; height: 800px; border: 0" srcdoc="{escape(self.html)}"></iframe>'
        )
