"""The whole job: the stages in order, for several models, arms and seeds, each done once."""
