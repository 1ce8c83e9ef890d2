import subprocess
import sys

SERVER = """
import gc, sys, django
from autonomy_site import heap

def is_walked(module):
    return any(each is vars(sys.modules[module]) for each in gc.get_objects())

django.setup()
heap.freeze()
print(is_walked("autonomy_site.api"))
import openai
gc.collect()
print(is_walked("openai"))
later = []
gc.collect()
print(any(each is later for each in gc.get_objects()))
"""


def test_a_collection_skips_the_views_and_a_library_imported_later_but_not_new_objects(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTONOMY_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "autonomy_site.settings")
    ran = subprocess.run([sys.executable, "-c", SERVER], capture_output=True, text=True, check=False)
    assert ran.stdout.split() == ["False", "False", "True"], ran.stderr
