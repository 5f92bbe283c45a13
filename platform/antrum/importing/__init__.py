"""From files to cases and revisions: find, pair and name; then read each case apart, and commit it."""
