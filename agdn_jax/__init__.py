"""Adversarial Gaussian Denoiser for Multiple-Level Image Denoising."""
