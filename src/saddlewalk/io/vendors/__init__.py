"""Every rule that serves the exports of one maker or program. All else goes by structure."""
