"""The seats of one learner against bots."""
