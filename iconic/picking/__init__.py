"""From a tag's shortlist to its picks: appearance, copies, junk and medoids."""
