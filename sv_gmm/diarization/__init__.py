"""Who spoke when: from a recording to speaker turns."""
