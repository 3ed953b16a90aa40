"""Stands in for timm, which DomainBed imports only to download a pretrained ResNet."""
