import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from antrum import AntrumError, Project
from antrum.imaging.discovery import discover
from antrum.ledger import cases
from antrum.phantoms.dicom import write_dicom

SCENE = """<MRML>
<VolumeArchetypeStorage id="s1" fileName="Data/3%20Sinus.nrrd"/>
<VolumeArchetypeStorage id="s2" fileName="Data/Soft.nrrd"/>
<SegmentationStorage id="s3" fileName="Data/Segmentation.seg.nrrd"/>
<Volume id="v1" references="display:d1;storage:s1;"/>
<Volume id="v2" references="storage:s2;"/>
<Segmentation id="m" references="referenceImageGeometryRef:v1;storage:s3;{}"/>
</MRML>"""


def labelled(volume):
    return replace(volume, voxels=(volume.voxels % 3).astype(np.uint8))


def listed(project):
    with project.ledger.read() as db:
        return {case.name: case for case in cases.listed(db)}


@pytest.mark.parametrize(
    ("channel", "labels"),
    [("_0000", {"background": 0, "septum": 1, "bone": 2}), ("", {"0": "background", "1": "septum", "2": "bone"})],
    ids=["nnU-Net", "Decathlon"],
)
def test_a_data_set_comes_in_by_the_names_in_its_description(project, stack, save, tmp_path, channel, labels):
    save(stack(), tmp_path / f"set/imagesTr/head_0001{channel}.nii.gz")
    save(labelled(stack()), tmp_path / "set/labelsTr/head_0001.nii.gz")
    save(stack(seed=1), tmp_path / f"set/imagesTs/head_0002{channel}.nii.gz")
    (tmp_path / "set/dataset.json").write_text(json.dumps({"labels": labels}))
    project.import_files(tmp_path / "set")
    assert {name: case.role for name, case in listed(project).items()} == {"head_0001": None, "head_0002": "test"}
    assert np.array_equal(project.mask("head_0001").labels, np.take([0, 2, 1], labelled(stack()).voxels))


def test_labels_that_are_regions_refuse_the_masks_alone(stack, save, tmp_path):
    save(stack(), tmp_path / "imagesTr/a_0000.nii.gz")
    save(labelled(stack()), tmp_path / "labelsTr/a.nii.gz")
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": {"background": 0, "whole": [1, 2]}}))
    with discover(tmp_path, "ct") as found:
        assert found.scans[0].problem is None
        assert "one value for each name" in found.masks[0].problem


def test_the_sinus_bone_data_comes_in_as_it_stands(stack, tmp_path):
    def picture(plane, path, mode="RGB"):
        (file := tmp_path / "Dataset" / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(plane.astype(np.uint8)).convert(mode).save(file)

    scans = {name: stack(range(6), size=(32, 32), seed=int(name[1:])) for name in ("P01", "P13", "P20", "P40")}
    for name, site in (("P01", "Internal"), ("P13", "Internal"), ("P20", "External")):
        write_dicom(scans[name], tmp_path / f"Dataset/Data DICOM/{site} Dataset/{name}", PatientID="anonymous")
        for number, index in ((1, 4), (2, 3), (10, 1)):
            plane, folder = scans[name].voxels[index], f"Labeled Data PNG/{site} Dataset/{name}"
            picture(plane.clip(-500, 1500) // 8 + 63, f"{folder}/Original CT/{name}_original_{number:03}.png")
            picture(np.where(plane > 500, 254, 1), f"{folder}/Manual Mask/{name}_mask_{number}.png")
    for name in ("P20", "P40"):
        for number, plane in enumerate(scans[name].voxels // 12 + 84, start=7):
            picture(plane, f"Unlabeled Data PNG/{name}/img-00003-{number:05}.png", "L")
    (tmp_path / "Dataset/Data DICOM/.DS_Store").touch()
    project = Project.init(tmp_path / "project", {1: "bone"})
    project.import_files(tmp_path / "Dataset")
    tags = {name: case.attributes["tags"] for name, case in listed(project).items()}
    assert tags == {"P01": "S1", "P13": "S2", "P20": "S3", "P40": "S3"}
    mask = project.mask("P20")
    assert np.flatnonzero(mask.covers(1).any((1, 2))).tolist() == [1, 3, 4]
    assert np.array_equal(mask.labels[[1, 3, 4]], scans["P20"].voxels[[1, 3, 4]] > 500)


@pytest.fixture
def scene(stack, save, tmp_path):
    def make(name, references=""):
        data = tmp_path / "scene" / name / "Data"
        save(stack(), data / "3 Sinus.nrrd")
        save(stack(seed=1), data / "Soft.nrrd")
        mask = replace(stack(), voxels=(stack().voxels > 0).astype(np.uint8))
        save(mask, data / "Segmentation.seg.nrrd", Segment0_Name="Septum", Segment0_Layer=0, Segment0_LabelValue=1)
        (data.parent / f"{name}.mrml").write_text(SCENE.format(references))
        Image.new("RGB", (4, 4), "red").save(data.parent / f"{name}.png")
        return shutil.move(shutil.make_archive(tmp_path / name, "zip", tmp_path / "scene"), tmp_path / f"{name}.mrb")

    return make


@pytest.mark.parametrize("name", ["P07", "P07-segmentation"])
def test_a_scene_gives_its_segments_and_the_scan_that_they_were_drawn_on(project, stack, scene, name):
    (item,) = project.import_files(scene(name)).items
    assert item.case == name
    assert np.array_equal(project.scan(name).voxels, stack().voxels)
    assert np.array_equal(project.mask(name).labels, (stack().voxels > 0) * 2)


def test_a_scene_that_moves_its_segments_is_refused(project, scene):
    with pytest.raises(AntrumError, match="Harden"):
        project.import_files(scene("P07", "transform:t1;"))
