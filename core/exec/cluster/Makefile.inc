libcore_a_SOURCES += \
	%D%/cluster.h %D%/follower.c %D%/handshake.c %D%/launcher.c %D%/launcher.h %D%/leader.c %D%/rank.c %D%/rank.h \
	%D%/serving_rank.c %D%/worker_rank.c
