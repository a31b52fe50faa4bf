"""Ask, grade, then score: an item by format by paraphrase array, its figures, and paired comparisons."""
