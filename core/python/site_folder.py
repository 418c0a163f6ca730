"""Prints the folder below a prefix in which this Python looks for packages, or else the usual one: site_folder.py PREFIX"""
import os
import site
import sys

libraries = os.path.join(os.path.normpath(sys.argv[1]), "lib")
searched = [folder for folder in (*site.getsitepackages(), site.getusersitepackages()) if folder.startswith(libraries)]
print(searched[0] if searched else f"{libraries}/python{sys.version_info.major}.{sys.version_info.minor}/site-packages")
