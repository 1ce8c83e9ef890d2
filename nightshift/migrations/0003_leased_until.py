from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("nightshift", "0002_keep_standard_tier")]
    operations = [
        migrations.RenameField("morning", "claimed_until", "leased_until"),
        migrations.RenameField("narration", "retry_at", "leased_until"),
    ]
