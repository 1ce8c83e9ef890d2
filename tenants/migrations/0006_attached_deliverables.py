from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tenants", "0005_anew_and_apart"),
    ]

    operations = [
        migrations.AddField(
            model_name="channel",
            name="attach_deliverable",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="notice",
            name="files",
            field=models.JSONField(default=list),
        ),
    ]
