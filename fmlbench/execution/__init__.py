"""Work trees and processes. Knows nothing of tasks or agents."""
