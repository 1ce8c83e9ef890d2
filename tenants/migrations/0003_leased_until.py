from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("tenants", "0002_todays_models")]
    operations = [migrations.RenameField("channel", "claimed_until", "leased_until")]
