"""What every process needs: logs, health, config reload and shutdown."""
