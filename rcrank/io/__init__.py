"""Files to RankingData: tables, LETOR text and folders."""
