"""What any controller needs: informers, work queues, leader election and writes. It knows nothing of planning."""
