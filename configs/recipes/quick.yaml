# A first look: a short round and a short queue.
minutes: 2
queue_size: 10
