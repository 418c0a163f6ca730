libcore_a_SOURCES += \
	%D%/checkpoint.c %D%/checkpoint.h %D%/checkpoint_file.c %D%/checkpoint_file.h %D%/digits.c %D%/digits.h \
	%D%/events.c %D%/events.h %D%/folder.c %D%/folder.h %D%/json.h %D%/safetensors.c %D%/safetensors.h \
	%D%/tables.c %D%/tables.h %D%/weights_file.c %D%/weights_file.h
