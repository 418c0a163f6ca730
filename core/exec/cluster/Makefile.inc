libcore_a_SOURCES += \
	%D%/cluster.h %D%/follower.c %D%/handshake.c %D%/launcher.c %D%/launcher.h %D%/leader.c %D%/rank.c \
	%D%/rank.h %D%/remote_ranks.c %D%/serving_rank.c %D%/state_transfer.c %D%/worker_rank.c
