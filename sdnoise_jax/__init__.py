"""Deep Signal-Dependent Denoising Noise Algorithm."""
