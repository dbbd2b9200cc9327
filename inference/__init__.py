"""Engines that fit the models: coordinate ascent, two forms of SVI, and Gibbs sampling."""
