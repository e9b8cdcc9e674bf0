"""The experiments of the two papers, run through skerry's public interface. They need the extra `report`."""
